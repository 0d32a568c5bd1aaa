"""Sprig's functions that find the words in a string: to change their case, or to wrap lines."""

import re
import unicodedata
from collections.abc import Callable
from itertools import groupby

from tiphys.expressions.functions import Function
from tiphys.expressions.limits import allocate, spend
from tiphys.expressions.text import SPACES, from_bytes, lower, to_bytes, upper

# Words are found in a string that has one letter for the class of each character: Upper, lower,
# digit, connector, punctuation ("-" and "_" are P, which may continue it) and other.
_WORD = re.compile(r"[cP]+|p[pP]*|U+(?=Ul)|Ul+|U+|l+|d+|o+")
_FIRST_IN_WORD = re.compile(f"(?<![^{SPACES}])[^{SPACES}]")
_FIRST_IN_TITLE = re.compile(rf"(?:^|(?<=[\x00-/:-@\[-^`{{-\x7f{SPACES}])).", re.DOTALL)


def _is_connector(char: str) -> bool:
    return char in "-_" or char in SPACES


def _class_of(char: str) -> str:
    if _is_connector(char):
        return "P" if char in "-_" else "c"
    category = unicodedata.category(char)
    if category[0] == "L" and not "\u3400" <= char <= "\u9fcc":
        return "U" if category == "Lu" else "l"
    return {"N": "d", "P": "p"}.get(category[0], "o")


def _join_words(value: str, connector: str) -> str:
    classes = "".join(map(_class_of, value))
    found = [
        (m[0][0].replace("P", "c"), value[m.start() : m.end()]) for m in _WORD.finditer(classes)
    ]
    parts = []
    previous, in_number = "c", False
    for index, (kind, word) in enumerate(found):
        if kind == "c":
            word = connector * len(word)
        following = found[index + 1][0] if index + 1 < len(found) else ""
        # A number stays with the word before it, unless lower-case letters follow: "http_2xx".
        trails = kind == "d" and previous not in "cp" and not in_number and following != "l"
        continues = in_number and kind in "ld"
        if previous not in "cp" and kind not in "cp" and not trails and not continues:
            parts.append(connector)
        parts.append(lower(word))
        previous, in_number = kind, continues or (kind == "d" and not trails)
    return "".join(parts)


def _pascal_case(value: str) -> str:
    runs = [(is_gap, "".join(chars)) for is_gap, chars in groupby(value, _is_connector)]
    parts = []
    for index, (is_gap, run) in enumerate(runs):
        if is_gap:
            parts.append(run[:-1] if 0 < index < len(runs) - 1 else run)
        else:
            capitals = next((n for n, char in enumerate(run) if not char.isupper()), len(run))
            parts.append(upper(run[0]) + lower(run[1:capitals]) + run[max(capitals, 1) :])
    return "".join(parts)


def _swap_case(value: str) -> str:
    return value.translate({ord(c): upper(c) if c.islower() else lower(c) for c in set(value)})


def _wrap(width: int, line_end: str, value: str, *, cuts_words: bool = True) -> str:
    data, width, lines, start = to_bytes(value), max(width, 1), [], 0
    while len(data) - start > width:
        spend(4)
        allocate(len(line_end))
        if data[start : start + 1] == b" ":
            start += 1
            continue
        end = data.rfind(b" ", start, start + width + 1)
        if end < 0:
            end = start + width if cuts_words else data.find(b" ", start + width)
        if end < 0:
            break
        lines.append(data[start:end])
        start = end + (data[end : end + 1] == b" ")
    return from_bytes(to_bytes(line_end or "\n").join([*lines, data[start:]]))


def _by_character(convert: Callable[[str], str]) -> Function:
    def run(value: str) -> str:
        spend(len(value) * 4)
        return convert(value)

    return Function("string", run)


FUNCTIONS = {
    "title": _by_character(lambda value: _FIRST_IN_TITLE.sub(lambda m: upper(m[0]), value)),
    "untitle": _by_character(lambda value: _FIRST_IN_WORD.sub(lambda m: lower(m[0]), value)),
    "initials": _by_character(lambda value: "".join(_FIRST_IN_WORD.findall(value))),
    "swapcase": _by_character(_swap_case),
    "snakecase": _by_character(lambda value: _join_words(value, "_")),
    "kebabcase": _by_character(lambda value: _join_words(value, "-")),
    "camelcase": _by_character(_pascal_case),
    "wrap": Function("int string", lambda width, value: _wrap(width, "", value, cuts_words=False)),
    "wrapWith": Function("int string string", _wrap),
}
