"""From the files that a command is given to the objects that it creates or changes."""
