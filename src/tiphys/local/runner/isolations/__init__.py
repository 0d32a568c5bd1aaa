"""The ways to run a container: in a sandbox, on the host, or under Docker or Podman."""
