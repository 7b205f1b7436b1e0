"""Running a module once, and recording what each of its tensors is made of."""
