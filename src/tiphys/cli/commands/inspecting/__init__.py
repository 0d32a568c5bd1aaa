"""The commands that look at workflows, and change nothing."""
