"""Parameters, artifacts and variables, from where they are given to where they are used."""
