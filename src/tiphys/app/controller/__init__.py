"""The process of `tiphys controller`."""
