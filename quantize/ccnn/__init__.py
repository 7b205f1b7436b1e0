"""The coupled-neuron layer: description, integer arithmetic and quantizer."""
