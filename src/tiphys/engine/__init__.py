"""What a workflow does next. Pure: no I/O and no clock."""
