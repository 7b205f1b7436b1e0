"""Co-simulation and synthesis of the emitted Verilog."""
