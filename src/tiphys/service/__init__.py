"""Every verb that a user has, over any store."""
