"""Model folders, and the two models that ship with the package."""
