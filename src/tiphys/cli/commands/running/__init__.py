"""The commands that start workflows, and that steer or delete them."""
