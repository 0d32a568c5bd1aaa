"""What would stand in the way of a switch, or differ after it. Nothing here changes a cluster."""
