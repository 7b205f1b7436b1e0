"""From a recorded run to the float graph."""
