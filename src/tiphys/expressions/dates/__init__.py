"""Go's time package: moments, zones, durations as values, and layouts."""
