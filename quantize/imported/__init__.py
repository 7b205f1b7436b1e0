"""Quantizing a spiking network that was trained elsewhere."""
