"""From a trained fire detector to verified FPGA hardware."""
