"""Spiking networks that were trained elsewhere: reading, proving, running and exporting them."""
