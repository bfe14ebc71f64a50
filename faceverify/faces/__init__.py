"""From pixels to embeddings: detect, align, judge quality, embed."""
