"""Lists and watches of workflows, from memory."""
