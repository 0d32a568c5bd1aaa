"""Whether an edit changes a step whose result a rerun would keep.

It compares what is written, and follows changed parameters down through the calls. Where it cannot
tell that a change is harmless, it counts it.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from copy import copy
from typing import Any, NamedTuple, TypeAlias

import msgspec
from msgspec import structs

from tiphys.operations.edit import spec_for_rerun
from tiphys.operations.graph import is_hook
from tiphys.operations.old_values import old_values
from tiphys.operations.stored_run import has_steps
from tiphys.operations.written import (
    Written,
    is_attempt,
    path_of,
    spec_in_force,
    steps_of_group,
)
from tiphys.spec.types.artifact import Artifact
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import FINISHED, Node, NodeType, is_reused
from tiphys.spec.types.template import NO_ARGUMENTS, Template, WorkflowStep, template_type
from tiphys.spec.types.values import Arguments, Inputs, Parameter
from tiphys.spec.types.workflow_spec import WorkflowSpec

# These say when steps start and what becomes of them afterwards, or are compared more finely.
_OF_THE_RUN = frozenset({
    "arguments", "templates", "templateDefaults", "entrypoint", "workflowTemplateRef", "suspend",
    "shutdown", "activeDeadlineSeconds", "retryStrategy", "onExit", "hooks", "parallelism",
    "priority", "synchronization", "volumes", "volumeClaimTemplates", "volumeClaimGC", "artifactGC",
    "podDisruptionBudget", "ttlStrategy", "podGC", "workflowMetadata", "metrics",
})  # fmt: skip
# A variable's group, and its name unless the whole group is used. The text is JSON.
_USE = re.compile(
    r"""\b(workflow|inputs)\??\.(?:parameters|artifacts)(?:\??\.([\w-]+)|\[\\?['"]([\w-]+))?"""
)
_REASONS_NAMED = 20
_Names: TypeAlias = frozenset[str]


class ChangedStep(NamedTuple):
    node: Node
    reason: str
    is_of_items: bool = False  # Its loop would have other items.


class Comparison:
    """`nodes` are those that the next run keeps, or has reopened."""

    def __init__(self, before: Workflow, after: Workflow, nodes: dict[str, Node]) -> None:
        self._nodes = nodes
        self.old, self.new = Written(before), Written(after)
        old, new = (_values(each.spec.arguments) for each in (self.old, self.new))
        self._changed = _changed(self.old.spec.arguments, self.new.spec.arguments)
        # The old and the new value of each that changes. A new one was "" to those that ran.
        self.parameters = {name: (old.get(name, ""), new.get(name, "")) for name in self._changed}
        self.is_edit = _beside_arguments(before) != _beside_arguments(after)
        self._begin(self._changed)

    def of_parameter(self, name: str) -> "Comparison":
        """As if no other had changed."""
        other = copy(self)
        other._begin(frozenset([name]))
        return other

    def changed_steps(self) -> Iterator[ChangedStep]:
        # A boundary's name is shorter than its members', so it comes before them.
        nodes = self._nodes.values() if self.is_edit or self._parameters else ()
        for node in sorted(nodes, key=lambda node: len(node.name)):
            if node.type == NodeType.CONTAINER:
                continue
            reason = self._about_group(node) if _is_step_group(node) else self._about(node)
            if reason and (self.is_edit or not self._had_new_values(node)):
                yield ChangedStep(node, reason, self._has_other_items(node))

    def _begin(self, parameters: _Names) -> None:
        self._parameters = parameters
        # One parameter may be made from another.
        while not (made := self._using(self.new.spec.arguments, frozenset())) <= self._parameters:
            self._parameters |= made
        self._inputs: dict[str, _Names] = {}  # For each boundary: those that may have changed.
        self._verdicts: dict[tuple[Any, ...], tuple[str, _Names]] = {}

    def _had_new_values(self, node: Node) -> bool:
        """An earlier retry changed them and kept it, and this one changes them back."""
        had = old_values(node)
        return all(had.get(name) == new for name, (_, new) in self.parameters.items())

    def _has_other_items(self, node: Node) -> bool:
        step = None if _is_step_group(node) else self.new.step_of(node)
        if step is None or not step.has_loop:
            return False
        source = (step.with_param, step.with_sequence, step.with_items)
        return bool(self._uses_changed(source, self._inputs.get(node.boundary_id, frozenset())))

    def _about(self, node: Node) -> str:
        step, template = self.old.step_of(node), self.old.template_of(node)
        inherited = self._inputs.get(node.boundary_id, frozenset())
        # The items of a loop are all alike.
        origin = (id(step) if step else node.id, id(template), inherited)
        key = (*origin, node.type, node.phase, node.node_flag, has_steps(node))
        if key not in self._verdicts:
            self._verdicts[key] = self._judge(node, step, inherited)
        reason, self._inputs[node.id] = self._verdicts[key]
        return reason

    def _judge(
        self, node: Node, step: WorkflowStep | None, inherited: _Names
    ) -> tuple[str, _Names]:
        is_kept = node.phase in FINISHED
        edited = self.new.step_of(node)
        if step is not None and edited is None:
            return "the edit removes or renames it", frozenset()
        if step is not None and edited is not None:
            fields = (step, edited) if is_kept else (_frame_of(step), _frame_of(edited))
            if where := difference(*fields):
                return f"the edit changes its {where}", frozenset()
            if reason := self._uses_changed(_own_part(fields[1], node), inherited):
                return reason, frozenset()
        elif not is_hook(node) and self.old.spec.entrypoint != self.new.spec.entrypoint:
            return f"the entrypoint is no longer {self.old.spec.entrypoint}", frozenset()
        if node.type in (NodeType.SKIPPED, NodeType.TASK_GROUP) and not is_reused(node):
            return "", frozenset()
        old, new = self.old.in_force(node), self.new.in_force(node)
        if old is None or new is None:
            return "" if old is None else f"the edit removes its template {old.name}", frozenset()
        inputs = _changed(old.inputs, new.inputs) | self._using(new.inputs, frozenset())
        if step is not None and edited is not None:
            inputs |= _changed(step.arguments, edited.arguments)
            inputs |= self._using(edited.arguments, inherited)
        if step is None or is_hook(node):  # These may take the workflow's arguments.
            inputs |= self._parameters
        inputs &= {each.name for each in _entries(new.inputs)}
        return self._about_template(node, old, new, inputs), inputs

    def _about_template(self, node: Node, old: Template, new: Template, inputs: _Names) -> str:
        name = f"its template {old.name}".strip()
        if template_type(old) != template_type(new):
            return f"the edit makes {name} another kind of template"
        is_retried = (new.retry_strategy or self.new.spec.retry_strategy) is not None
        if node.phase not in FINISHED:
            is_same = is_attempt(node) or is_retried == (node.type == NodeType.RETRY)
            return "" if is_same else f"the edit adds or removes the retryStrategy of {name}"
        if where := difference(old, new):
            return f"the edit changes {where} in {name}"
        if has_steps(node):
            return self._uses_changed(new.outputs, inputs)  # Its members answer for the rest.
        if reason := self._uses_changed(new, inputs):
            return reason
        if inputs:
            return f"its input {min(inputs)} would change"
        old_settings, settings = (_settings(each.spec, new) for each in (self.old, self.new))
        if where := difference(old_settings, settings):
            return f"the edit changes spec.{where}, which applies to it"
        return self._uses_changed(settings, frozenset())

    def _about_group(self, group: Node) -> str:
        """A step's node is named after its group, and a group that has ended starts no more."""
        if (boundary := self._nodes.get(group.boundary_id)) is None:
            return ""
        old, new = (
            {step.name for step in steps_of_group(each.template_of(boundary), group)}
            for each in (self.old, self.new)
        )
        if group.phase in FINISHED and (added := new - old):
            return f"the edit adds {min(added)} to it, or moves that step there"
        kept = (self.old.step_of(self._nodes[child]) for child in group.children or ())
        moved = ({step.name for step in kept if step} & old) - new
        return f"the edit takes {min(moved)} out of it" if moved else ""

    def _using(self, section: Inputs | Arguments, inputs: _Names) -> _Names:
        return frozenset(e.name for e in _entries(section) if self._uses_changed(e, inputs))

    def _uses_changed(self, value: object, inputs: _Names) -> str:
        if not inputs and not self._parameters:
            return ""
        for group, dotted, quoted in _USE.findall(msgspec.json.encode(value).decode()):
            changed, name = self._parameters if group == "workflow" else inputs, dotted or quoted
            if changed and (name in changed or name in ("", "json")):
                name = name if name in changed else min(changed)
                if group == "inputs":
                    return f"it uses the input {name}, whose value would change"
                return f"it uses the parameter {name}, {self._change_of(name)}"
        return ""

    def _change_of(self, parameter: str) -> str:
        old, new = (
            next((p.value for p in each.spec.arguments.parameters if p.name == parameter), None)
            for each in (self.old, self.new)
        )
        if old is None or new is None or old == new:
            return "whose value would change"
        advice = f" (-p {parameter}=... overrides the file)" * self.is_edit
        return f"which was {old[:200]!r} and would be {new[:200]!r}{advice}"


def describe_changed(workflow: Workflow, changed: Collection[ChangedStep]) -> list[str]:
    by_reason: dict[tuple[str, str], list[Node]] = {}
    for node, reason, _ in changed:
        alike = by_reason.setdefault((node.display_name.partition("(")[0], reason), [])
        # A step stands for its attempts, and a loop for its items.
        if not alike or not (is_attempt(node) or alike[0].type == NodeType.TASK_GROUP):
            alike.append(node)
    lines = []
    for (_, reason), nodes in list(by_reason.items())[:_REASONS_NAMED]:
        more = f" and {len(nodes) - 1:,} more" if len(nodes) > 1 else ""
        name = path_of(workflow, nodes[0])
        lines.append(f"{'the group ' * _is_step_group(nodes[0])}{name}{more}: {reason}")
    rest = len(by_reason) - _REASONS_NAMED
    return [*lines, f"and {rest:,} more"] if rest > 0 else lines


def difference(old: object, new: object) -> str:
    """The path of the first field in which they differ, or "" if there is none."""
    path, before, after = "", msgspec.to_builtins(old), msgspec.to_builtins(new)
    while before != after:
        if isinstance(before, dict) and isinstance(after, dict):
            key = next((k for k in (*before, *after) if before.get(k) != after.get(k)), None)
            if key is None:
                return ""  # A null, where the other has nothing.
            path, before, after = f"{path}.{key}", before.get(key), after.get(key)
        elif _are_alike_lists(before, after):
            at = next(index for index, item in enumerate(before) if item != after[index])
            path, before, after = f"{path}[{before[at].get('name', at)}]", before[at], after[at]
        else:
            return path.removeprefix(".") or "definition"
    return ""


def _are_alike_lists(before: Any, after: Any) -> bool:
    if not (isinstance(before, list) and isinstance(after, list) and len(before) == len(after)):
        return False
    return all(isinstance(item, dict) for item in before)


def _is_step_group(node: Node) -> bool:
    return node.type == NodeType.STEP_GROUP


def _frame_of(step: WorkflowStep) -> WorkflowStep:
    """What put a reopened node where it is. The rest matters only as its members use it."""
    return structs.replace(
        step, arguments=NO_ARGUMENTS, inline=None, hooks={}, on_exit="", continue_on=None
    )


def _own_part(step: WorkflowStep, node: Node) -> WorkflowStep:
    """Of a template that has steps, only those that use an argument depend on it."""
    return structs.replace(step, arguments=NO_ARGUMENTS, inline=None) if has_steps(node) else step


def _values(arguments: Arguments) -> dict[str, str]:
    return {each.name: each.value or "" for each in arguments.parameters}


def _beside_arguments(workflow: Workflow) -> object:
    spec = spec_for_rerun(spec_in_force(workflow), [])
    arguments = structs.replace(spec.arguments, parameters=[])
    return structs.replace(spec, arguments=arguments), workflow.status.stored_templates


def _entries(section: Inputs | Arguments) -> Iterable[Parameter | Artifact]:
    return (*section.parameters, *section.artifacts)


def _changed(old: Inputs | Arguments, new: Inputs | Arguments) -> _Names:
    def values(section: Inputs | Arguments) -> dict[str, object]:
        given = {
            p.name: (p.default, p.value_from) if p.value is None else p.value
            for p in section.parameters
        }
        return {**given, **{artifact.name: artifact for artifact in section.artifacts}}

    before, after = values(old), values(new)
    return frozenset(name for name in (*before, *after) if before.get(name) != after.get(name))


def _settings(spec: WorkflowSpec, template: Template) -> dict[str, Any]:
    """What the workflow adds to a step's pod. Of its volumes, only those that the step names."""
    written = msgspec.to_builtins(structs.replace(spec, templates=[]))
    settings = {key: value for key, value in written.items() if key not in _OF_THE_RUN and value}
    text = msgspec.json.encode(template).decode()
    for key in ("volumes", "volumeClaimTemplates"):
        named = ((each.get("metadata") or each, each) for each in written.get(key, ()))
        settings[key] = [each for head, each in named if f'"name":"{head.get("name")}"' in text]
    return settings
