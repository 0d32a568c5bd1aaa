"""Kubernetes: the API client, the store, the pod runner and leader election."""
