"""The table of architectures, and the layers, losses and mining that they use."""
