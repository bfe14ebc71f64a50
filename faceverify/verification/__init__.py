"""From embeddings to verdicts: one pair, a list of pairs, or a photo against a person's template."""
