"""A project as this machine has it: its file, the consent to it, and the objects that it gives."""
