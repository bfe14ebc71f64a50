"""Training the face network: its data, its two stages and its export."""
