"""Commands and terminal output. This package wires the others together."""
