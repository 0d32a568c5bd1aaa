"""The archive, the node offload and locks, on PostgreSQL, MySQL and SQLite."""
