"""Float models: reading data, the two networks and their training."""
