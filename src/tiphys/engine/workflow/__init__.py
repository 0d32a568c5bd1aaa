"""The workflow as a whole, from its joined spec to what is written when it ends."""
