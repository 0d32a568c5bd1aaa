"""What a kubelet would work out for a pod: its variables, volumes and probes."""
