"""Sprig's semantic versions and constraints, by the rules of Masterminds/semver 3.5."""

import re
from typing import Any

from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.functions import Function
from tiphys.expressions.limits import spend
from tiphys.expressions.numbers import MAX_INT
from tiphys.expressions.values import GoObject

_MAX_VERSION_LENGTH = 256
_MAX_CONSTRAINT_LENGTH = 512
_LABELS = r"[0-9A-Za-z-]++(?:\.[0-9A-Za-z-]++)*+"
_VERSION = re.compile(
    rf"v?([0-9]+)(?:\.([0-9]+))?(?:\.([0-9]+))?(?:-({_LABELS}))?(?:\+({_LABELS}))?"
)
_PARTIAL = rf"v?[0-9xX*]++(?:\.[0-9xX*]++){{0,2}}+(?:-{_LABELS})?+(?:\+{_LABELS})?+"
_RANGE = re.compile(rf"({_PARTIAL})\s+-\s+({_PARTIAL})")
_TERM = re.compile(rf"(!=|>=|=>|<=|=<|~>|[=><~^]|)\s*+({_PARTIAL})")
_GROUP = re.compile(rf"\s*+{_TERM.pattern}(?:(?:\s*+,\s*+|\s++){_TERM.pattern})*+\s*")


class Version(GoObject):
    go_type = "*semver.Version"

    def __init__(self, text: str) -> None:
        spend(20)
        match = _VERSION.fullmatch(text) if len(text) <= _MAX_VERSION_LENGTH else None
        if not match or any(int(part or 0) > MAX_INT for part in match.groups()[:3]):
            raise ExpressionError("invalid semantic version")
        self.original = text
        self.numbers = tuple(int(part or 0) for part in match.groups()[:3])
        self.prerelease, self.metadata = match.groups("")[3:]
        labels = self.prerelease.split(".")
        if any(label.isdigit() and label != str(int(label)) for label in labels):
            raise ExpressionError("version segment starts with 0")
        ranks = [(0, int(label), "") if label.isdigit() else (1, 0, label) for label in labels]
        self.rank = (self.numbers, not self.prerelease, ranks)

    def __str__(self) -> str:
        return _spell(self.numbers, self.prerelease, self.metadata)

    def json_value(self) -> str:
        return str(self)

    def member(self, name: str) -> Any:
        return METHODS[name].bound_to(self) if name in METHODS else None

    def changed(self, numbers: tuple[int, ...], prerelease: str, metadata: str) -> "Version":
        return Version("v" * self.original.startswith("v") + _spell(numbers, prerelease, metadata))

    def incremented(self, place: int) -> "Version":
        # The next patch after a prerelease is its release.
        step = 0 if place == 2 and self.prerelease else 1
        return self.changed((*self.numbers[:place], self.numbers[place] + step, 0, 0)[:3], "", "")


def _spell(numbers: tuple[int, ...], prerelease: str, metadata: str) -> str:
    suffix = (prerelease and f"-{prerelease}") + (metadata and f"+{metadata}")
    return ".".join(map(str, numbers)) + suffix


class _Term:
    """One comparison, such as "^1.2". `given` counts the numbers before any wildcard."""

    def __init__(self, symbol: str, text: str) -> None:
        core, dash, prerelease = text.partition("+")[0].removeprefix("v").partition("-")
        parts = core.split(".")
        self.symbol = {"": "=", "=>": ">=", "=<": "<=", "~>": "~"}.get(symbol, symbol)
        self.given = next((n for n, part in enumerate(parts) if part in "xX*"), len(parts))
        self.bound = Version((".".join(parts[: self.given]) or "0") + dash + prerelease)

    def allows(self, version: Version) -> bool:
        bound, given = self.bound, self.given
        is_partial = 0 < given < 3

        def shares(count: int) -> bool:
            return version.numbers[:count] == bound.numbers[:count]

        match self.symbol:
            case "<":
                return version.rank < bound.rank
            case ">=":
                return version.rank >= bound.rank
            case ">" if is_partial:
                return version.numbers[:given] > bound.numbers[:given]
            case ">":
                return version.rank > bound.rank
            case "<=" if given < 3:
                return version.numbers[: given or 2] <= bound.numbers[: given or 2]
            case "<=":
                return version.rank <= bound.rank
            case "!=" if is_partial:
                return not shares(given) or (given == 2 and version.prerelease != bound.prerelease)
            case "!=":
                return version.rank != bound.rank
            case "=" if given == 3:
                return version.rank == bound.rank
            case "^":
                significant = next((n for n, part in enumerate(bound.numbers, 1) if part), 3)
                return version.rank >= bound.rank and shares(min(significant, given or 3))
        allows_all = not is_partial and not any(bound.numbers)
        return version.rank >= bound.rank and (allows_all or shares(min(given, 2)))


def _satisfies(constraint: str, text: str) -> bool:
    if len(constraint) > _MAX_CONSTRAINT_LENGTH:
        raise ExpressionError(f"constraint string is too long (max {_MAX_CONSTRAINT_LENGTH} bytes)")
    spend(len(constraint) * 4)
    groups = []
    for group in _RANGE.sub(r">= \1, <= \2 ", constraint).split("||"):
        if not _GROUP.fullmatch(group):
            raise ExpressionError(f'improper constraint: "{group}"')
        groups.append([_Term(*found) for found in _TERM.findall(group)])
    version = Version(text)
    return any(
        all(term.allows(version) for term in terms)
        for terms in groups
        if not version.prerelease or any(term.bound.prerelease for term in terms)
    )


METHODS = {
    "String": Function("", str),
    "Original": Function("", lambda v: v.original),
    "Major": Function("", lambda v: v.numbers[0]),
    "Minor": Function("", lambda v: v.numbers[1]),
    "Patch": Function("", lambda v: v.numbers[2]),
    "Prerelease": Function("", lambda v: v.prerelease),
    "Metadata": Function("", lambda v: v.metadata),
    "IncMajor": Function("", lambda v: v.incremented(0)),
    "IncMinor": Function("", lambda v: v.incremented(1)),
    "IncPatch": Function("", lambda v: v.incremented(2)),
    "SetPrerelease": Function("string", lambda v, text: v.changed(v.numbers, text, v.metadata)),
    "SetMetadata": Function("string", lambda v, text: v.changed(v.numbers, v.prerelease, text)),
    "Compare": Function("version", lambda v, other: (v.rank > other.rank) - (v.rank < other.rank)),
    "Equal": Function("version", lambda v, other: v.rank == other.rank),
    "LessThan": Function("version", lambda v, other: v.rank < other.rank),
    "LessThanEqual": Function("version", lambda v, other: v.rank <= other.rank),
    "GreaterThan": Function("version", lambda v, other: v.rank > other.rank),
    "GreaterThanEqual": Function("version", lambda v, other: v.rank >= other.rank),
}
FUNCTIONS = {
    "semver": Function("string", Version),
    "semverCompare": Function("string string", _satisfies),
}
