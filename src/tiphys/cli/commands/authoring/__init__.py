"""The commands that help to write workflows."""
