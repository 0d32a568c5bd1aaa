"""Packing artifacts, and a driver for each kind of repository."""
