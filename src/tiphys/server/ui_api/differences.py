"""Comparing and merging versions of a text, line by line."""

from difflib import SequenceMatcher, unified_diff
from typing import NamedTuple


class _Change(NamedTuple):
    start: int
    end: int
    lines: tuple[str, ...]


def difference(old: str, new: str) -> list[str]:
    """The lines of a unified diff, without the names of its files."""
    return list(unified_diff(old.split("\n"), new.split("\n"), lineterm=""))[2:]


def merge(original: str, mine: str, theirs: str) -> str | None:
    """The text with the changes of both, or None if two of them differ about one place."""
    lines = original.split("\n")
    merged: list[str] = []
    last = _Change(-1, 0, ())
    for change in sorted(_changes(lines, mine) | _changes(lines, theirs)):
        # Lines that are added right beside another's change may belong to what it replaced.
        is_beside = change.start == last.end and last.start >= 0
        has_addition = change.start == change.end or last.start == last.end
        if change.start < last.end or (is_beside and has_addition):
            return None
        merged += (*lines[last.end : change.start], *change.lines)
        last = change
    return "\n".join((*merged, *lines[last.end :]))


def _changes(lines: list[str], text: str) -> set[_Change]:
    changed = text.split("\n")
    return {
        _Change(start, end, tuple(changed[first:after]))
        for tag, start, end, first, after in SequenceMatcher(None, lines, changed).get_opcodes()
        if tag != "equal"
    }
