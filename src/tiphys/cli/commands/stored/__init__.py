"""The commands for templates, CronWorkflows and the archive."""
