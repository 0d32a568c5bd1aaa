"""The one error that the small languages raise."""

_KEPT_AT_EACH_END = 2000


class ExpressionError(Exception):
    """An expression cannot be parsed or evaluated. The message is written for its author."""

    def __init__(self, message: object) -> None:
        # Messages quote values, which may be huge or not UTF-8, and end up in a stored status.
        text = str(message)
        if len(text) > 3 * _KEPT_AT_EACH_END:
            text = f"{text[:_KEPT_AT_EACH_END]} [...] {text[-_KEPT_AT_EACH_END:]}"
        super().__init__(text.encode(errors="replace").decode())
