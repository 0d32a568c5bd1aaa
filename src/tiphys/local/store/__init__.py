"""The Store of one machine, in SQLite."""
