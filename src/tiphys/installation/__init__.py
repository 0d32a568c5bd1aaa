"""Installing Tiphys on a cluster, and checking an installation."""
