"""CronWorkflows."""
