"""Calling Argo's API, on a Tiphys or an Argo server."""
