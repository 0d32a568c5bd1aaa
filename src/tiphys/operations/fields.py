"""Field selectors, such as `phase=Failed,templateName!=report`, and what they see of a node."""

import re
from typing import NamedTuple

from tiphys.operations.requests import Refused
from tiphys.spec.names import template_of
from tiphys.spec.types.status import Node

_NODE_FIELDS = (
    "id",
    "name",
    "displayName",
    "templateName",
    "phase",
    "templateRef.name",
    "templateRef.template",
)


class Term(NamedTuple):
    field: str
    operator: str  # "=", "!=", "<" or ">".
    value: str

    def holds(self, actual: str) -> bool:
        if self.operator in ("=", "!="):
            return (actual == self.value) == (self.operator == "=")
        return bool(actual) and (
            actual < self.value if self.operator == "<" else actual > self.value
        )


def parse_terms(selector: str) -> list[Term]:
    """Terms lie between commas. A backslash makes the next character plain."""
    terms = []
    for text in re.findall(r"(?:\\.|[^,])+", selector, re.DOTALL):
        parts = re.fullmatch(r"([^=!<>]+)(!=|==|=|<|>)(.*)", text, re.DOTALL)
        if parts is None:
            raise Refused(f"invalid selector {selector!r}: {text!r} should be like FIELD=VALUE")
        field, operator, value = parts.groups()
        plain = re.sub(r"\\([\\,=])", r"\1", value)
        terms.append(Term(field.strip(), "=" if operator == "==" else operator, plain))
    return terms


class NodeSelector:
    """An empty selector matches every node."""

    def __init__(self, selector: str) -> None:
        self._terms = parse_terms(selector)
        for field, operator, _ in self._terms:
            if operator not in ("=", "!="):
                raise Refused(f"invalid selector {selector!r}: nodes take only =, == and !=")
            if field not in _NODE_FIELDS and not re.fullmatch(
                r"inputs\.parameters\..+\.value", field
            ):
                raise Refused(
                    f"invalid selector {selector!r}: a node has no field {field!r}. It has "
                    f"{', '.join(_NODE_FIELDS)} and inputs.parameters.NAME.value."
                )

    def matches(self, node: Node) -> bool:
        fields = _fields_of(node)
        return all(term.holds(fields.get(term.field, "")) for term in self._terms)


def _fields_of(node: Node) -> dict[str, str]:
    fields = {
        "id": node.id,
        "name": node.name,
        "displayName": node.display_name,
        "templateName": template_of(node),
        "phase": node.phase,
    }
    if node.template_ref:
        fields["templateRef.name"] = node.template_ref.name
        fields["templateRef.template"] = node.template_ref.template
    for parameter in node.inputs.parameters if node.inputs else ():
        fields[f"inputs.parameters.{parameter.name}.value"] = parameter.value or ""
    return fields
