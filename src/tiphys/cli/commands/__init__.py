"""A module for each verb: parse flags, call one function, print."""
