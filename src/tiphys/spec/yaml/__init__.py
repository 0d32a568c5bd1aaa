"""From files to those structs, and back."""
