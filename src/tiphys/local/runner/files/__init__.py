"""What a step keeps on disk, and where its containers see it."""
