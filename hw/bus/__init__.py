"""The shell around the layers: AXI4-Stream framing, decision and AXI4-Lite registers."""
