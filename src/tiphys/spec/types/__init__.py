"""Argo's kinds, as structs."""
