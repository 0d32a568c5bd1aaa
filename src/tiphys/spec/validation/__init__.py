"""All that Argo refuses before a run, as errors, and what would fail during it, as warnings."""
