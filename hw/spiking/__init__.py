"""Hardware for spiking layers."""
