"""Hardware for the coupled-neuron layer."""
