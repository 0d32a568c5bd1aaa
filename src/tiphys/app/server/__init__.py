"""The process of `tiphys server`."""
