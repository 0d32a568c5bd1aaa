"""Go's strings, which are bytes. A byte that is not UTF-8 is held as a lone surrogate."""

import binascii
import re
from collections.abc import Callable

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.limits import allocate_items, allocate_text, spend

SPACES = (
    "\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)
_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPES = dict(zip('\a\b\f\n\r\t\v\\"', 'abfnrtv\\"', strict=True))


def to_bytes(text: str) -> bytes:
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return well_formed(text).encode()


def from_bytes(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def well_formed(text: str, replacement: str = "\ufffd") -> str:
    """Replace stray bytes, as Go does when it writes JSON, so that the text can be stored."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return replacement.join(_SURROGATE.split(_rejoin(text)))


def _rejoin(text: str) -> str:
    """Make whole characters again of any that were cut apart and then put side by side."""
    try:
        return text if text.isascii() else from_bytes(text.encode("utf-8", "surrogateescape"))
    except UnicodeEncodeError:
        return text


def byte_length(text: str) -> int:
    return len(text) if text.isascii() else len(to_bytes(text))


def byte_slice(text: str, start: int | None, end: int | None) -> str:
    return text[start:end] if text.isascii() else from_bytes(to_bytes(text)[start:end])


def _map_case(text: str, convert: Callable[[str], str]) -> str:
    # Go maps one character to one, so that "ß" stays and a final sigma is not special.
    if text.isascii():
        return convert(text)
    table = {ord(old): new for old in set(text) if len(new := convert(old)) == 1}
    return text.translate(table)


def upper(text: str) -> str:
    return _map_case(text, str.upper)


def lower(text: str) -> str:
    return _map_case(text.replace("\u0130", "i"), str.lower)


def trim(text: str, characters: str = SPACES) -> str:
    spend(len(text) * len(characters) // 4096)
    return text.strip(characters)


def last_index(text: str, part: str) -> int:
    # Not rfind(), which unlike find() can take quadratic time.
    data, needle = to_bytes(text), to_bytes(part)
    index = data[::-1].find(needle[::-1])
    return index if index < 0 else len(data) - len(needle) - index


def split(text: str, separator: str, limit: int = -1, *, keep: bool = False) -> list[str]:
    """Split into at most `limit` parts; `keep` leaves each separator on the part before it."""
    if limit == 0:
        return []
    allocate_items(text.count(separator) if limit < 0 else min(limit, len(text)))
    if not separator:
        return [*text[: limit - 1], text[limit - 1 :]] if 0 < limit < len(text) else list(text)
    parts = text.split(separator, limit - 1 if limit > 0 else -1)
    return [part + separator for part in parts[:-1]] + parts[-1:] if keep else parts


def join(parts: list[str], separator: str) -> str:
    allocate_text(sum(map(len, parts)) + len(separator) * len(parts), separator, *parts)
    return separator.join(parts)


def replace(text: str, old: str, new: str, limit: int = -1) -> str:
    count = text.count(old)
    allocate_text(len(new) * (count if limit < 0 else min(count, limit)), text, new)
    return text.replace(old, new, limit)


def repeat(text: str, count: int) -> str:
    if count < 0:
        raise ExpressionError(
            f"invalid argument for repeat (expected positive integer, got {count})"
        )
    allocate_text(len(text) * count, text)
    return text * count


def quote(text: str) -> str:
    """Quote as strconv.Quote does."""
    spend(len(text) // 4)
    table = {ord(char): _escape(char) for char in set(text)}
    return f'"{text.translate(table)}"'


def _escape(char: str) -> str:
    code = ord(char)
    if char in _ESCAPES:
        return "\\" + _ESCAPES[char]
    if char.isprintable():
        return char
    if code < 0x80 or 0xDC80 <= code <= 0xDCFF:
        return f"\\x{code & 0xFF:02x}"
    return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"


def to_base64(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode()


def from_base64(text: str) -> bytes:
    """Decode padded base64. Like Go, skip line ends and refuse anything else."""
    packed = text.replace("\n", "").replace("\r", "")
    body = packed.rstrip("=")
    if stray := re.search(r"[^A-Za-z0-9+/]", body):
        fault = text.index(stray[0])
    elif len(packed) % 4 or len(packed) - len(body) > 2:
        if packed == body:
            fault = len(body) - len(body) % 4
        else:
            fault = len(body) if len(body) % 4 < 2 else min(len(packed), len(body) // 4 * 4 + 4)
    else:
        return binascii.a2b_base64(packed)
    raise ExpressionError(f"illegal base64 data at input byte {fault}")
