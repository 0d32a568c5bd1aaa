"""Why a workflow or a node failed, waits or was skipped, from the stored workflow alone."""
