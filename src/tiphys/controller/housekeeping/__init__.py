"""What becomes of finished workflows, their artifacts and their caches."""
