"""The step cache: a step on one machine is reused if nothing that it can see has changed."""
