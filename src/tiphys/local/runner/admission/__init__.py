"""Which waiting step starts next, and how much of the machine is free for it."""
