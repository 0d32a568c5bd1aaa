"""A small pipeline over a shop's orders."""
