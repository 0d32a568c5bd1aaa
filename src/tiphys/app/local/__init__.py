"""A process that acts on one machine."""
