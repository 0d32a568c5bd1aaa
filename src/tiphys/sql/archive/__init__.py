"""The archive of finished workflows."""
