"""An author's project on this machine: its file, its working tree, and what its workflows need."""
