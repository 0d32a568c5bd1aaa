"""Mutexes and semaphores that processes share through a database."""
