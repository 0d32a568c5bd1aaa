"""How a step that the executor runs itself fails."""


class StepFailed(Exception):
    """The step ends as Failed, with this message."""
