"""Workflows that are written in Python with Hera, which a command names as `flow.py:name`."""
