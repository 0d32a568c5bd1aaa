"""Helpers that know nothing of workflows."""
