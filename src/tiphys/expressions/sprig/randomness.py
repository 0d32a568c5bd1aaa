"""Sprig's random values."""

import string
import uuid

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.functions import Function
from tiphys.expressions.host import current_host
from tiphys.expressions.limits import allocate, spend
from tiphys.expressions.text import to_base64

_STEPS_PER_DRAW = 8


def _drawn_from(alphabet: str) -> Function:
    def draw(count: int) -> str:
        spend(max(count, 0) * _STEPS_PER_DRAW)
        return "".join(current_host().random.choices(alphabet, k=count))

    return Function("int", draw)


def _shuffle(text: str) -> str:
    spend(len(text) * _STEPS_PER_DRAW)
    return "".join(current_host().random.sample(text, len(text)))


def _integer(lowest: int, limit: int) -> int:
    if limit <= lowest:
        raise ExpressionError(
            f"randInt needs a maximum above its minimum, not {lowest} and {limit}"
        )
    return current_host().random.randrange(lowest, limit)


def _bytes(count: int) -> str:
    if count < 0:
        raise ExpressionError(f"cannot make {count} random bytes")
    allocate(count * 3)
    return to_base64(current_host().random.randbytes(count))


def _uuid() -> str:
    return str(uuid.UUID(bytes=current_host().random.randbytes(16), version=4))


FUNCTIONS = {
    "randAlphaNum": _drawn_from(string.ascii_letters + string.digits),
    "randAlpha": _drawn_from(string.ascii_letters),
    "randNumeric": _drawn_from(string.digits),
    "randAscii": _drawn_from("".join(map(chr, range(32, 127)))),
    "randInt": Function("int int", _integer),
    "randBytes": Function("int", _bytes),
    "shuffle": Function("string", _shuffle),
    "uuidv4": Function("", _uuid),
}
