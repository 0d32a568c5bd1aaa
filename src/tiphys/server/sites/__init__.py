"""Where a server's workflows live: one machine, or a cluster."""
