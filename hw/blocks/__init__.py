"""Small parts that every kind of layer uses."""
