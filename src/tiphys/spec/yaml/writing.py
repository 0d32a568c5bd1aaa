"""From plain values to YAML text."""

import json
import re
from functools import lru_cache
from typing import Any

_PLAIN = r"[A-Za-z_/][\w./()\[\]=+@,-]*(?: [\w./()\[\]=+@,-]+)*"
_NOT_TEXT = frozenset({"y", "n", "yes", "no", "on", "off", "true", "false", "null"})
_LONGEST_PLAIN_KEY = 1000  # YAML wants `?` before a key of more than 1,024 characters.


def to_yaml(value: Any) -> str:
    """YAML that every reader takes the same way.

    PyYAML leaves `y` and `1e3` unquoted, which Go reads as a boolean and a number, and it takes a
    minute over a large workflow.
    """
    if not value or not isinstance(value, dict | list | tuple):
        return f"{json.dumps(value)}\n"
    lines: list[str] = []
    _add_block(value, "", "", lines)
    return "\n".join([*lines, ""])


def _add_block(value: Any, first: str, indent: str, lines: list[str]) -> None:
    """Add a mapping or a list that is not empty. Its first line starts with `first`."""
    is_mapping = isinstance(value, dict)
    inner = indent + "  "
    for entry in value:
        head, item = (
            (f"{first}{_text(entry)}:", value[entry]) if is_mapping else (f"{first}-", entry)
        )
        if len(head) - len(first) > _LONGEST_PLAIN_KEY:
            lines.append(f"{first}? {_text(entry)}")
            head = f"{indent}:"
        first = indent
        if isinstance(item, str):
            if "\n" in item and _fits_literal_block(item):
                lines.append(f"{head} |" if item.endswith("\n") else f"{head} |-")
                lines.extend(line and inner + line for line in item.removesuffix("\n").split("\n"))
            else:
                lines.append(f"{head} {_text(item)}")
        elif not item or not isinstance(item, dict | list | tuple):
            lines.append(f"{head} {json.dumps(item)}")
        elif is_mapping:
            lines.append(head)
            nested = inner if isinstance(item, dict) else indent
            _add_block(item, nested, nested, lines)
        else:
            _add_block(item, f"{head} ", inner, lines)


def _fits_literal_block(text: str) -> bool:
    has_plain_ends = text[0] not in " \t\n" and not text.removesuffix("\n").endswith(("\n", " "))
    return has_plain_ends and text.replace("\n", "").replace("\t", "").isprintable()


@lru_cache(maxsize=4096)
def _text(text: str) -> str:
    if re.fullmatch(_PLAIN, text, re.ASCII) and text.lower() not in _NOT_TEXT:
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    if quoted.isprintable():
        return quoted
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in quoted)
