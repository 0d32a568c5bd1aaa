"""The expr language: its syntax, type checks, operators and built-in functions."""
