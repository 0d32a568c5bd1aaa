"""Argo's API, over one machine or a cluster."""
