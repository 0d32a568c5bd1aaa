"""The one error that the small languages raise."""

from tiphys.base.error_codes import ErrorCode
from tiphys.base.errors import TiphysError

_KEPT_AT_EACH_END = 2000


class ExpressionError(TiphysError):
    """An expression cannot be parsed or evaluated. The message is written for its author."""

    code = ErrorCode.INVALID_EXPRESSION

    def __init__(self, message: object) -> None:
        # Messages quote values, which may be huge or not UTF-8, and end up in a stored status.
        text = str(message)
        if len(text) > 3 * _KEPT_AT_EACH_END:
            text = f"{text[:_KEPT_AT_EACH_END]} [...] {text[-_KEPT_AT_EACH_END:]}"
        super().__init__(text.encode(errors="replace").decode())
