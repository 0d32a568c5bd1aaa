"""What every call of a template goes through, whatever the type of the template."""
