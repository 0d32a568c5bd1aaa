"""The loop that carries effects out; locks, cron, retention, health and metrics."""
