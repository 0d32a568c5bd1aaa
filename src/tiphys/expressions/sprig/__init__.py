"""Sprig 3.3, as it behaves when called from expr: one module for each family of functions."""
