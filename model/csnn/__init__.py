"""The convolutional spiking network and its training."""
