"""One machine: the home, the SQLite store, and the sandbox, container and host runners."""
