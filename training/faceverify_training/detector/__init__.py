"""The face detector: its network, its training tiles, and its training."""
