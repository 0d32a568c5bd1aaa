"""How the engine stops work on one node."""

from tiphys.expressions.errors import ExpressionError


class SpecError(Exception):
    """What the author wrote cannot run. The node ends with Error, and with this message."""


class LookupPending(Exception):
    """The frame has asked for something from outside, and will run again with the answer."""


AUTHOR_ERRORS = (SpecError, ExpressionError)
