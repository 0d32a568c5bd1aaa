"""One module for each kind of repository. Each is imported when it is first used."""
