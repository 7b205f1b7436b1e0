"""The mind-linked continuous-coupled network and its training."""
