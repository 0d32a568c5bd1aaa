"""The Store and Runner protocols, and what crosses them."""
