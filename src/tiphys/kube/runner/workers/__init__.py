"""Running steps in workers, where their workflow asks for that."""
