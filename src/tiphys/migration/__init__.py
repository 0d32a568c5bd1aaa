"""Switching between Argo's controller and ours while workflows run."""
