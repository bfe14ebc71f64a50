"""Measuring error rates on labelled photos."""
