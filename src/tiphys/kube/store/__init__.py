"""The Store on Kubernetes."""
