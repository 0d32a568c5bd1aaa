"""What users do to a workflow, as pure functions with the effect of Argo's own."""
