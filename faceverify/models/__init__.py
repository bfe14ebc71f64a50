"""Model folders: their cards, networks and calibrations, and the models that ship with the package."""
