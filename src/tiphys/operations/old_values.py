"""The record of kept steps that ran with another value of a parameter than the workflow now has.

It is on each such node, as an input named `workflow.parameters.NAME`, so it goes when the node
does. No template can declare an input with a dot in its name.
"""

from collections.abc import Iterator, Mapping

from msgspec import structs

from tiphys.operations.written import path_of
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Node
from tiphys.spec.types.values import Inputs, Parameter

_PREFIX = "workflow.parameters."


def old_values(node: Node) -> dict[str, str]:
    inputs = node.inputs.parameters if node.inputs else ()
    return {p.name[len(_PREFIX) :]: p.value or "" for p in inputs if p.name.startswith(_PREFIX)}


def set_old_values(node: Node, values: Mapping[str, str]) -> None:
    inputs = node.inputs or Inputs()
    parameters = [each for each in inputs.parameters if not each.name.startswith(_PREFIX)]
    parameters += [Parameter(_PREFIX + name, value=value) for name, value in values.items()]
    is_empty = not parameters and not inputs.artifacts
    node.inputs = None if is_empty else structs.replace(inputs, parameters=parameters)


def steps_by_old_value(workflow: Workflow) -> Iterator[tuple[str, list[str]]]:
    """Such as "the old value 'mon' of day", and the paths of the steps that had it."""
    steps: dict[tuple[str, str], list[str]] = {}
    for node in workflow.status.nodes.values():
        for pair in old_values(node).items():
            steps.setdefault(pair, []).append(path_of(workflow, node))
    for pair, paths in sorted(steps.items()):
        yield describe_old_value(*pair), sorted(paths)


def describe_old_value(name: str, value: str) -> str:
    return f"the old value {value[:200]!r} of the parameter {name}"
