"""Bringing a step of a stored workflow back, to open a shell in it."""
