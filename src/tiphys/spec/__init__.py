"""Argo's kinds as typed structs, and how they are read, merged and validated."""
