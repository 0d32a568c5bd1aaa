"""Argo's gRPC services. Each call is translated into a request to the REST route of its name."""
