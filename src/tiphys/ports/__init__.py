"""The protocols between the controller and the places where it runs, and what crosses them."""
