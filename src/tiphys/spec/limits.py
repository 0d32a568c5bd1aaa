"""Bounds on what is read, so that a hostile or runaway file is refused before it costs much."""

# A DAG of 100,000 tasks with arguments takes about 20 MiB and 1.5 million values.
MAX_FILE_BYTES = 64 * 2**20
MAX_VALUES = 3_000_000
# Aliases are counted as if written out. They may add this much text to a file.
MAX_ALIASED_CHARACTERS = 64 * 2**20
# Real manifests reach about 20 levels. This leaves room on Python's stack for any walk over them.
MAX_DEPTH = 200
# Of errors, and of warnings, for one object. More would only bury the first.
MAX_PROBLEMS = 1000
