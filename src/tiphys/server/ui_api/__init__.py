"""The routes and files of the web UI."""
