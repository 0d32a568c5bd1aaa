"""Tests that are written in YAML: reading, running and reporting them."""
