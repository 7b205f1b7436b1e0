"""Spiking layers: description, integer arithmetic and quantizer."""
