"""Enrolled people: enrolling, identifying, correcting, undoing and forgetting."""
