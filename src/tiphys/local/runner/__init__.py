"""From a Step to a supervised job, and from its record on disk to a report."""
