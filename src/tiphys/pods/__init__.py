"""From a resolved template to a pod. Everything here is pure."""
