"""Go's regexp package, on RE2: the same syntax, and linear time."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.limits import allocate, spend
from tiphys.expressions.text import from_bytes, to_bytes

_REFERENCE = re.compile(rb"\$(?:(\$)|\{(\w+)\}|(\w+))")
_STEPS_PER_SEARCH = 20
_MAX_PROGRAM_BYTES = 1 << 20


@lru_cache(maxsize=64)
def compile_pattern(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    options.max_mem = _MAX_PROGRAM_BYTES
    spend(100 + len(pattern))
    try:
        compiled = re2.compile(to_bytes(pattern), options)
    except re2.error as error:
        reason = error.args[0]
        reason = from_bytes(reason) if isinstance(reason, bytes) else str(reason)
        raise ExpressionError(f"error parsing regexp: {reason}") from None
    spend(compiled.programsize * 4)
    return compiled


def _matches(pattern: str, data: bytes) -> Iterator[Any]:
    """Yield matches by Go's rule: no empty match directly after another match."""
    compiled = compile_pattern(pattern)
    # At worst RE2 runs every instruction for every byte.
    steps_per_kilobyte = 16 + compiled.programsize * 8
    position, previous_end = 0, -1
    while position <= len(data):
        # A search may read to the end, even when its match is near.
        spend(_STEPS_PER_SEARCH + (len(data) - position) // 4096)
        if not position:
            spend(len(data) * steps_per_kilobyte // 1024)
        match = compiled.search(data, position)
        if not match:
            return
        start, position = match.span()
        if position > start or start != previous_end:
            yield match
        previous_end = position
        if position == start:
            position += 1
            while position < len(data) and data[position] & 0xC0 == 0x80:
                position += 1


def is_match(pattern: str, text: str) -> bool:
    return next(_matches(pattern, to_bytes(text)), None) is not None


def find_all(pattern: str, text: str, limit: int = -1) -> list[str]:
    found: list[str] = []
    for match in _matches(pattern, to_bytes(text)):
        if len(found) == limit:
            break
        found.append(from_bytes(match.group()))
    return found


def _expand(template: bytes, match: Any) -> bytes:
    def value_of(reference: re.Match[bytes]) -> bytes:
        if reference[1]:
            return b"$"
        name = reference[2] or reference[3]
        is_number = name.isdigit() and len(name) < 9 and (name == b"0" or name[:1] != b"0")
        index = int(name) if is_number else match.re.groupindex.get(name, -1)
        value: bytes = (match.group(index) if 0 <= index <= match.re.groups else None) or b""
        allocate(len(value))
        return value

    spend(template.count(b"$") * _STEPS_PER_SEARCH)
    return _REFERENCE.sub(value_of, template)


def replace_all(pattern: str, text: str, replacement: str, *, expand: bool) -> str:
    """Replace every match. With `expand`, $1, ${1} and ${name} stand for groups."""
    data, template = to_bytes(text), to_bytes(replacement)
    parts, position = [], 0
    for match in _matches(pattern, data):
        allocate(len(template))
        parts += [data[position : match.start()], _expand(template, match) if expand else template]
        position = match.end()
    return from_bytes(b"".join([*parts, data[position:]]))


def split(pattern: str, text: str, limit: int) -> list[str]:
    data = to_bytes(text)
    parts: list[bytes] = []
    position = last_start = 0
    for match in _matches(pattern, data):
        if len(parts) == limit - 1:
            break
        last_start = match.start()
        if match.end():
            parts.append(data[position:last_start])
        position = match.end()
    if last_start != len(data) or (pattern and not data):
        parts.append(data[position:])
    return [from_bytes(part) for part in parts] if limit else []
