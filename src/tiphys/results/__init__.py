"""What a run gave: its outputs, where its time went, and how it differs from another."""
