"""Board facts and the files that hand a design to Vivado."""
