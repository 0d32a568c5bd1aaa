"""From a Step to a job that the supervisor can take."""
