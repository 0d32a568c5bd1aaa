"""Testing workflows without running their steps."""
