"""Wiring a process: a local run, the controller or the server."""
