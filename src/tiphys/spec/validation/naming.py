"""The rules for names."""

import re
from collections.abc import Iterable

from tiphys.spec.validation.place import Place

_FIELD_NAME = re.compile(r"[a-zA-Z0-9][-a-zA-Z0-9]*")
_VALUE_NAME = re.compile(r"[-a-zA-Z0-9_]+")
_LONGEST_FIELD_NAME = 128


def check_names(names: Iterable[str], at: Place, *, of_values: bool = False) -> None:
    """The names of a list's items: templates, tasks or containers, or parameters or artifacts."""
    seen: set[str] = set()
    for index, name in enumerate(names):
        check_name(name, at(index, "name"), seen, of_value=of_values)


def check_name(name: str, at: Place, seen: set[str], *, of_value: bool = False) -> None:
    if "{{=" in name:
        return  # Argo evaluates what it can before it looks at a name.
    if not name:
        at.error("name is required")
    elif name in seen:
        at.error(f"name '{name}' is not unique", "Give each a name of its own.")
    elif of_value and not _VALUE_NAME.fullmatch(name):
        rule = "must consist of alpha-numeric characters, '_' or '-'"
        at.error(f"name '{name}' is invalid: it {rule}", _respelt(name, "[^-a-zA-Z0-9_]+"))
    elif not of_value and not _FIELD_NAME.fullmatch(name):
        rule = "must consist of alpha-numeric characters or '-', and not start with '-'"
        at.error(f"name '{name}' is invalid: it {rule}", _respelt(name, "[^-a-zA-Z0-9]+"))
    elif not of_value and len(name) > _LONGEST_FIELD_NAME:
        at.error(f"name '{name}' must be no more than {_LONGEST_FIELD_NAME} characters")
    seen.add(name)


def _respelt(name: str, forbidden: str) -> str:
    better = re.sub(forbidden, "-", name).strip("-")
    return f"Try '{better}'." if better else ""
