"""The integer description of a network, the quantizers and the integer model."""
