"""A resource template's conditions: label selectors whose keys are paths into the object."""

import json
from typing import Any

from tiphys.executor.errors import StepFailed
from tiphys.spec.problems import InvalidInput
from tiphys.spec.selectors import Requirement, Selector, parse_selector
from tiphys.spec.types.template import ResourceTemplate


class Conditions:
    def __init__(self, template: ResourceTemplate) -> None:
        self._success = _parse("success", template.success_condition)
        self._failure = _parse("failure", template.failure_condition)

    def __bool__(self) -> bool:
        return bool(self._success.requirements or self._failure.requirements)

    def are_met(self, resource: dict[str, Any]) -> bool:
        """All parts of the success condition hold. Any one part of the other raises StepFailed."""
        for requirement in self._failure.requirements:
            if _holds(requirement, resource):
                raise StepFailed(f"failure condition '{requirement}' evaluated true")
        return all(_holds(requirement, resource) for requirement in self._success.requirements)


def _parse(which: str, text: str) -> Selector:
    try:
        return parse_selector(text)
    except InvalidInput as error:
        raise StepFailed(f"{which} condition '{text}' failed to parse: {error}") from error


def _holds(requirement: Requirement, resource: dict[str, Any]) -> bool:
    value: Any = resource
    for part in requirement.key.split("."):
        if isinstance(value, dict) and part in value:
            value = value[part]
        elif isinstance(value, list) and part.isdecimal() and int(part) < len(value):
            value = value[int(part)]
        else:
            return requirement.matches({})
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value)
    return requirement.matches({requirement.key: text})
