"""The ARM-side C and the generator of its headers."""
