"""The training loop, with its optimiser, devices and checkpoints."""
