"""The one error that the small languages raise."""


class ExpressionError(Exception):
    """An expression cannot be parsed or evaluated. The message is written for its author."""
