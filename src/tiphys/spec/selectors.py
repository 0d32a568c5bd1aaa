"""Kubernetes' label selectors, in their text form and as `labelSelector` objects."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from tiphys.spec import keys
from tiphys.spec.object_names import is_label_key, is_label_value
from tiphys.spec.problems import InvalidInput

_WORD = r"[^\s,()=!<>]"
_REQUIREMENT = re.compile(
    rf"""\s*+(?:
        !\s*+(?P<absent>{_WORD}++)
      | (?P<key>{_WORD}++)
        (?: \s*+(?P<sign>==|!=|=|<|>)\s*+(?P<value>{_WORD}*+)
          | \s++(?P<word>in|notin)\s*+\((?P<values>[^()]*+)\) )?
    )\s*+(?P<end>,|\Z)""",
    re.VERBOSE,
)
_INTEGER = re.compile(r"[-+]?[0-9]{1,19}")
_OBJECT_OPERATORS = {"In": "in", "NotIn": "notin", "Exists": "exists", "DoesNotExist": "!"}


class Requirement(Struct, frozen=True):
    """`operator` is one of =, !=, in, notin, exists, !, < and >."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "=" | "in":
                return value in self.values
            case "!=" | "notin":
                return value not in self.values
            case "exists":
                return value is not None
            case "!":
                return value is None
        if value is None or not _INTEGER.fullmatch(value):
            return False
        bound = int(self.values[0])
        return int(value) < bound if self.operator == "<" else int(value) > bound

    def __str__(self) -> str:
        match self.operator:
            case "exists":
                return self.key
            case "!":
                return f"!{self.key}"
            case "in" | "notin":
                return f"{self.key} {self.operator} ({','.join(self.values)})"
        return f"{self.key}{self.operator}{self.values[0]}"


class Selector(Struct, frozen=True):
    """All of its requirements must hold, so an empty one matches everything."""

    requirements: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))


def parse_selector(text: str) -> Selector:
    """Read `app=web,tier in (a,b),!legacy`. Raises InvalidInput."""
    requirements, offset, more = [], 0, bool(text.strip())
    while more:
        match = _REQUIREMENT.match(text, offset)
        if not match:
            raise InvalidInput(
                f"invalid selector '{text}' at character {offset + 1}: "
                "expected key, !key, key=value, key!=value, key in (a,b) or key notin (a,b)"
            )
        if match["absent"]:
            requirements.append(_checked(match["absent"], "!"))
        elif match["sign"]:
            operator = match["sign"].replace("==", "=")
            requirements.append(_checked(match["key"], operator, match["value"]))
        elif match["word"]:
            values = [value.strip() for value in match["values"].split(",")]
            requirements.append(_checked(match["key"], match["word"], *values))
        else:
            requirements.append(_checked(match["key"], "exists"))
        offset, more = match.end(), bool(match["end"])
    return Selector(tuple(requirements))


def from_object(selector: Mapping[str, Any] | None) -> Selector:
    """Read `matchLabels` and `matchExpressions`. None matches everything. Raises InvalidInput."""
    selector = selector or {}
    labels = selector.get("matchLabels") or {}
    requirements = [_checked(key, "=", value) for key, value in labels.items()]
    for expression in selector.get("matchExpressions") or []:
        name, values = expression.get("operator", ""), expression.get("values") or []
        if name not in _OBJECT_OPERATORS:
            raise InvalidInput(
                f'"{name}" is not a valid label selector operator: '
                f"use one of {', '.join(_OBJECT_OPERATORS)}"
            )
        if bool(values) != (name in ("In", "NotIn")):
            raise InvalidInput(f"operator {name} {'takes no' if values else 'needs'} values")
        requirements.append(_checked(expression.get("key", ""), _OBJECT_OPERATORS[name], *values))
    return Selector(tuple(requirements))


def _checked(key: str, operator: str, *values: str) -> Requirement:
    if not is_label_key(key):
        raise InvalidInput(f"invalid label key '{key}' in a selector")
    for value in values:
        if not (_INTEGER.fullmatch(value) if operator in ("<", ">") else is_label_value(value)):
            raise InvalidInput(f"invalid label value '{value}' for '{key}' in a selector")
    return Requirement(key, operator, values)


def within_instance(selector: str, instance_id: str) -> str:
    """Narrow it to one controller's objects. Without an ID, those are the ones that name none."""
    own = f"{keys.INSTANCE_ID}={instance_id}" if instance_id else f"!{keys.INSTANCE_ID}"
    return f"{selector},{own}" if selector.strip() else own
