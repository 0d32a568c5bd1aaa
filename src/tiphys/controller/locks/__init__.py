"""Mutexes, semaphores and the limits on workflows that run at once."""
