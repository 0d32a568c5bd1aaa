"""Many runs side by side: for a template's history, and for reports."""
