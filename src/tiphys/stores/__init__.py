"""What any Store, or any reader of one, can use."""
