"""What later steps see of earlier ones: the `steps.NAME.*` and `tasks.NAME.*` variables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import structs

from tiphys.engine.catalog import Catalog
from tiphys.engine.errors import AUTHOR_ERRORS, SpecError
from tiphys.engine.nodes import Nodes
from tiphys.engine.values.items import compact, escape_html
from tiphys.engine.values.mentions import COMPUTED, results_read_by
from tiphys.expressions.tag_scope import MISSING, Scope, nest
from tiphys.spec import keys
from tiphys.spec.types.artifact import Artifact
from tiphys.spec.types.status import COMPLETED, FINISHED, Node, NodeType, Phase
from tiphys.spec.types.template import NO_OUTPUTS, WorkflowStep
from tiphys.spec.types.values import Outputs, Parameter

_OVERSIZED_RESULT = keys.OWN + "oversized-result"


class Result:
    """A step or task that later ones need no longer wait for."""

    __slots__ = ("_values", "items", "node", "step")

    def __init__(self, step: WorkflowStep, node: Node, items: list[Node] | None = None) -> None:
        self.step = step
        self.node = node  # For a loop: its TaskGroup, or the StepGroup that it is in.
        self.items = items
        self._values: dict[str, Any] | None = None

    def values(self, nodes: Nodes, catalog: Catalog, template_scope: str) -> dict[str, Any]:
        if self._values is not None:
            return self._values
        values = node_values(nodes, self.node)
        if self.items is not None:
            values |= _gathered(self.items, declared_outputs(catalog, self.step, template_scope))
        elif self.node.outputs is None and self.node.phase in FINISHED - COMPLETED:
            values |= _stand_ins(self.step, declared_outputs(catalog, self.step, template_scope))
        if self.node.phase in FINISHED:
            self._values = values
        return values


def declared_outputs(catalog: Catalog, step: WorkflowStep, template_scope: str) -> Outputs:
    try:
        return catalog.resolve(step, template_scope).template.outputs
    except AUTHOR_ERRORS:
        return NO_OUTPUTS  # Its template's name is a tag that was never resolved.


def with_oversized_result(outputs: Outputs | None, size: int) -> Outputs:
    """The size takes the result's place, as a parameter with no value."""
    outputs = outputs or NO_OUTPUTS
    note = Parameter(_OVERSIZED_RESULT, description=str(size))
    return structs.replace(outputs, parameters=[*outputs.parameters, note])


def _oversized_result(node: Node) -> str | None:
    last = node.outputs.parameters[-1] if node.outputs and node.outputs.parameters else None
    return last.description if last and last.name == _OVERSIZED_RESULT else None


def node_values(nodes: Nodes, node: Node) -> dict[str, Any]:
    status = node.phase
    if node.type == NodeType.RETRY:
        prefix = f"{node.name}("
        attempts = (nodes.by_id[child] for child in reversed(node.children or ()))
        node = next((attempt for attempt in attempts if attempt.name.startswith(prefix)), node)
    values: dict[str, Any] = {
        name: value
        for name, value in (
            ("id", node.id),
            ("status", status),
            ("startedAt", node.started_at),
            ("finishedAt", node.finished_at),
            ("ip", node.pod_ip),
            ("hostNodeName", node.host_node_name),
        )
        if value
    }
    outputs = node.outputs or NO_OUTPUTS
    if outputs.result is not None:
        values["outputs.result"] = outputs.result
    if outputs.exit_code is not None:
        values["exitCode"] = outputs.exit_code
    for parameter in outputs.parameters:
        if parameter.value is not None:
            values[f"outputs.parameters.{parameter.name}"] = parameter.value
    for artifact in outputs.artifacts:
        values[f"outputs.artifacts.{artifact.name}"] = artifact
    return values


def _stand_ins(step: WorkflowStep, declared: Outputs) -> dict[str, Any]:
    """The outputs of a step that did not run: their defaults, or None for absent."""
    values: dict[str, Any] = {"outputs.result": None}
    if step.has_loop:
        values = {"outputs.result": "[]", "outputs.parameters": "[]"}
    for parameter in declared.parameters:
        default = parameter.value_from.default if parameter.value_from else None
        values[f"outputs.parameters.{parameter.name}"] = default
    for artifact in declared.artifacts:
        values[f"outputs.artifacts.{artifact.name}"] = Artifact()
    return values


def _gathered(items: list[Node], declared: Outputs) -> dict[str, Any]:
    results = []
    rows = []
    columns: dict[str, list[str]] = {}
    for node in items:
        if node.outputs is None or node.phase != Phase.SUCCEEDED:
            continue
        if node.outputs.result is not None:
            results.append(_as_json(node, node.outputs.result))
        if parameters := [p for p in node.outputs.parameters if p.name != _OVERSIZED_RESULT]:
            rows.append({output.name: output.value or "" for output in parameters})
            for name, value in rows[-1].items():
                columns.setdefault(name, []).append(value)
    none_ran = all(node.phase == Phase.SKIPPED for node in items)
    for parameter in declared.parameters:
        default = parameter.value_from.default if parameter.value_from else None
        filler = [default] * len(items) if none_ran and default is not None else []
        columns.setdefault(parameter.name, filler)
    values = {
        "outputs.result": escape_html(f"[{','.join(results)}]"),
        "outputs.parameters": _encode(rows),
    }
    for name, column in columns.items():
        values[f"outputs.parameters.{name}"] = _encode(_structured(column) or column)
    return values


def _as_json(node: Node, result: str) -> str:
    try:
        return compact(result)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise SpecError(
            f"the result of {node.display_name} must be JSON to be gathered with the loop's other "
            f"results, but it is '{result[:200]}': {error}"
        ) from None


def _structured(column: list[str]) -> list[Any] | None:
    """The values parsed, if every one is a JSON object or list."""
    if not all(value.lstrip()[:1] in ("{", "[") for value in column):
        return None
    try:
        return [msgspec.json.decode(value) for value in column]
    except (msgspec.MsgspecError, RecursionError):
        return None


def _encode(value: list[Any]) -> str:
    from tiphys.expressions.values import to_json

    return to_json(value)


class Siblings(Scope):
    """The scope inside a Steps or DAG template. It works a step's variables out on first use."""

    __slots__ = (
        "_catalog",
        "_nodes",
        "_oversized",
        "_prefix",
        "_root",
        "_template_scope",
        "results",
    )

    def __init__(
        self,
        nodes: Nodes,
        catalog: Catalog,
        root: str,
        template_scope: str,
        values: dict[str, Any],
        parent: Scope,
    ) -> None:
        super().__init__(values, parent)
        self.results: dict[str, Result] = {}
        self._oversized: dict[str, Node] = {}
        self._nodes, self._catalog = nodes, catalog
        self._root = root
        self._prefix = f"{root}."
        self._template_scope = template_scope

    def add(self, result: Result) -> None:
        self.results[result.step.name] = result
        if node := next(filter(_oversized_result, result.items or (result.node,)), None):
            self._oversized[result.step.name] = node

    def check_results(self, reader: object, own: Node | None = None) -> None:
        """Raise if it reads a result that was too large to keep. A hook may read its `own`."""
        oversized = self._oversized
        if own is not None and _oversized_result(own):
            step = own.name.rpartition("(")[0] if own.name.endswith(")") else own.name
            oversized = oversized | {step.rpartition(".")[2]: own}
        read = results_read_by(reader) if oversized else ()
        for name, node in oversized.items():
            if name in read or COMPUTED in read:
                raise SpecError(
                    f"the result of {node.display_name} has {_oversized_result(node)} bytes, "
                    "which is more than an output parameter may have. Pass it as an artifact."
                )

    def values_of(self, name: str) -> dict[str, Any]:
        return self.results[name].values(self._nodes, self._catalog, self._template_scope)

    def is_owed(self, name: str) -> bool:
        """Whether the variable is of a step that has ended, so that no later pass will have it."""
        step, _, rest = name.removeprefix(self._prefix).partition(".")
        is_artifact = rest.startswith("outputs.artifacts.")
        return name.startswith(self._prefix) and step in self.results and not is_artifact

    def find(self, name: str) -> Any:
        if name.startswith(self._prefix):
            step, _, rest = name[len(self._prefix) :].partition(".")
            if rest and step in self.results:
                return self.values_of(step).get(rest, MISSING)
        return super().find(name)

    def own_tree(self) -> Mapping[str, Any]:
        return {**super().own_tree(), self._root: _ByName(self)}


class _ByName(Mapping[str, Any]):
    def __init__(self, siblings: Siblings) -> None:
        self._siblings = siblings

    def __getitem__(self, name: str) -> dict[str, Any]:
        return nest(self._siblings.values_of(name))

    def __contains__(self, name: object) -> bool:
        return name in self._siblings.results

    def __iter__(self) -> Iterator[str]:
        return iter(self._siblings.results)

    def __len__(self) -> int:
        return len(self._siblings.results)
