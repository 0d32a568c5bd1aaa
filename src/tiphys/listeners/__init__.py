"""Listeners that other listeners are built from."""
