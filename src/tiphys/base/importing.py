"""Importing other people's packages late, from threads."""

import threading

# Two threads that enter one package by different modules can each need the other's. Python then
# gives one of them a half-made module, and so an ImportError. Hold this for such an import.
IMPORTING = threading.RLock()
