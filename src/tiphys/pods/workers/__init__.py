"""Pods that run step after step for one workflow."""
