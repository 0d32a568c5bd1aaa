"""The values that the tags in a step's `when` or loop had, as far as the nodes record them."""

import re

from tiphys.explain.indexed_run import IndexedRun
from tiphys.spec.types.status import Node
from tiphys.spec.types.values import Parameter

_VARIABLE = re.compile(r"\b(?:workflow|inputs|steps|tasks)(?:\.[\w-]+|\[['\"][\w-]+['\"]\])+")
_INDEX = re.compile(r"\[['\"]([\w-]+)['\"]\]")


def values_in(run: IndexedRun, boundary: Node, text: str) -> dict[str, str]:
    names = (_INDEX.sub(r".\1", found) for found in _VARIABLE.findall(text))
    values = {name: _value(run, boundary, name) for name in names}
    return {name: value for name, value in values.items() if value is not None}


def _value(run: IndexedRun, boundary: Node, name: str) -> str | None:
    match name.split("."):
        case ["workflow", "parameters", key]:
            return _among(run.spec.arguments.parameters, key)
        case ["inputs", "parameters", key] if boundary.inputs:
            return _among(boundary.inputs.parameters, key)
        case ["steps" | "tasks", step, *field] if node := run.step_named(boundary, step):
            return _of_node(node, field)
    return None


def _of_node(node: Node, field: list[str]) -> str | None:
    match field:
        case ["status"]:
            return node.phase
        case ["exitCode"] if node.outputs:
            return node.outputs.exit_code
        case ["outputs", "result"] if node.outputs:
            return node.outputs.result
        case ["outputs", "parameters", key] if node.outputs:
            return _among(node.outputs.parameters, key)
    return None


def _among(parameters: list[Parameter], name: str) -> str | None:
    return next((parameter.value for parameter in parameters if parameter.name == name), None)
