"""The Runner whose steps are pods."""
