"""What each type of template does."""
