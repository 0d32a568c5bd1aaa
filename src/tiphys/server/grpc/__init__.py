"""What a gRPC client meets."""
