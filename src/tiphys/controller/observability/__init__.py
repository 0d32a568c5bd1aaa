"""Probes, metrics and the log."""
