"""Argo's REST API, over one machine or a cluster."""
