"""Choosing each layer's implementation from cycle and area estimates."""
