"""The commands that set up a cluster."""
