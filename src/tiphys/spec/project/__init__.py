"""The project file, `tiphys.yaml`, which says what stands in for the cluster on one machine."""
