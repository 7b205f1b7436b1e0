"""The cocotb testbench. These modules run inside the simulator."""
