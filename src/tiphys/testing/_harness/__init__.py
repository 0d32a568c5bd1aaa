"""The Store and the Runner that stand in for a cluster during one test."""
