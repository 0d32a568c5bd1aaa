"""Tiphys runs Argo Workflows' YAML on one machine and on Kubernetes.

Only `tiphys.testing` is a public Python interface. Every other module may change in any release.
"""

__version__ = "0.1.0"
