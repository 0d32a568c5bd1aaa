"""A workflow as boxes and arrows. A step that calls steps or a DAG is a box with boxes inside."""

import itertools
from collections import deque

from msgspec import Struct

from tiphys.spec.problems import printable
from tiphys.spec.types.template import (
    DAGTask,
    LifecycleHook,
    Template,
    WorkflowStep,
    members_of,
    template_type,
)
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.validation.calls import Lookup
from tiphys.spec.validation.dag import OPERAND

DEEPEST = 50
# Calls multiply, so a small file can describe millions of steps. Past this, boxes stay shut.
MOST_NESTED_BOXES = 5000
_LONGEST_LINE = 60


class Arrow(Struct, frozen=True):
    source: str
    target: str
    label: str = ""
    is_hook: bool = False


class Box(Struct):
    id: str
    lines: list[str]  # Its name, then what it calls and when. A junction has none.
    is_conditional: bool = False
    is_loop: bool = False
    boxes: "list[Box]" = []
    arrows: list[Arrow] = []  # Only between its own boxes.


class _Call(Struct, frozen=True):
    box: Box
    template: Template
    owner: WorkflowSpec
    callers: tuple[int, ...]


def outline(name: str, spec: WorkflowSpec, starts: list[str], lookup: Lookup, depth: int) -> Box:
    """The templates in `starts` and the workflow's handlers, opened `depth` levels deep."""
    return _Outliner(lookup, depth).build(name, spec, starts)


class _Outliner:
    def __init__(self, lookup: Lookup, depth: int) -> None:
        self._lookup = lookup
        self._depth = depth
        self._count = 0
        self._waiting: deque[_Call] = deque()
        self._templates: dict[int, dict[str, Template]] = {}

    def build(self, name: str, spec: WorkflowSpec, starts: list[str]) -> Box:
        root = Box("workflow", [_line(name)])
        root.boxes = [self._box(WorkflowStep(each, each), spec, ()) for each in starts]
        if root.boxes:
            self._add_hooks(spec, root.boxes[0], root, spec, ())
        while self._waiting:
            call = self._waiting.popleft()
            size = len(members_of(call.template))
            if len(call.callers) == 1 or self._count + size <= MOST_NESTED_BOXES:
                self._open(call)
        return root

    def _open(self, call: _Call) -> None:
        parent, steps = call.box, members_of(call.template)
        boxes = [self._box(step, call.owner, call.callers) for step in steps]
        parent.boxes += boxes
        if call.template.dag:
            ids = {step.name: box.id for step, box in zip(steps, boxes, strict=True)}
            for task, box in zip(call.template.dag.tasks, boxes, strict=True):
                needs = _needs(task).items()
                parent.arrows += [Arrow(ids[n], box.id, label) for n, label in needs if n in ids]
        else:
            remaining = iter(boxes)
            stages = [[next(remaining) for _ in stage] for stage in call.template.steps or ()]
            for before, after in itertools.pairwise(filter(None, stages)):
                self._join(before, after, parent)
        for step, box in zip(steps, boxes, strict=True):
            self._add_hooks(step, box, parent, call.owner, call.callers)

    def _join(self, before: list[Box], after: list[Box], parent: Box) -> None:
        if len(before) > 1 and len(after) > 1:
            junction = [Box(self._next_id(), [])]
            parent.boxes += junction
            self._join(before, junction, parent)
            self._join(junction, after, parent)
        else:
            parent.arrows += [Arrow(source.id, target.id) for source in before for target in after]

    def _add_hooks(
        self,
        holder: WorkflowSpec | WorkflowStep,
        source: Box,
        parent: Box,
        owner: WorkflowSpec,
        callers: tuple[int, ...],
    ) -> None:
        on_exit = {"exit": LifecycleHook(holder.on_exit)} if holder.on_exit else {}
        for event, hook in (holder.hooks | on_exit).items():
            name = hook.template_ref.template if hook.template_ref else hook.template
            step = WorkflowStep(name, hook.template, hook.template_ref, when=hook.expression)
            parent.boxes.append(box := self._box(step, owner, callers))
            parent.arrows.append(Arrow(source.id, box.id, _line(f"on {event}"), is_hook=True))

    def _box(self, step: WorkflowStep, owner: WorkflowSpec, callers: tuple[int, ...]) -> Box:
        called, home = step.template, owner
        if reference := step.template_ref:
            called = f"{reference.name}/{reference.template}"
            home = self._lookup(reference.name, reference.cluster_scope) or WorkflowSpec()
        template = step.inline or self._find(reference.template if reference else called, home)
        kind = template_type(template) if template else None
        notes = [kind] if kind in ("suspend", "http", "resource", "data", "plugin") else []
        if template and template.daemon:
            notes.append("daemon")
        if template and template.retry_strategy:
            notes.append("retries")
        if id(template) in callers:
            notes.append("recursion")
        about = [called] if called and called != step.name else []
        about += [f"({', '.join(map(str, notes))})"] if notes else []
        loop = _loop(step)
        lines = [step.name, " ".join(about), loop, step.when and f"when {step.when}"]
        box = Box(self._next_id(), [_line(each) for each in lines if each] or ["?"])
        box.is_conditional, box.is_loop = bool(step.when), bool(loop)
        opens = kind in ("steps", "dag") and len(callers) < self._depth
        if template and opens and id(template) not in callers:
            self._waiting.append(_Call(box, template, home, (*callers, id(template))))
        return box

    def _find(self, name: str, owner: WorkflowSpec) -> Template | None:
        if not owner.templates:
            return None
        if id(owner) not in self._templates:
            self._templates[id(owner)] = {each.name: each for each in reversed(owner.templates)}
        return self._templates[id(owner)].get(name)

    def _next_id(self) -> str:
        self._count += 1
        return f"n{self._count}"


def _needs(task: DAGTask) -> dict[str, str]:
    """Each dependency, with what is asked of it if that is more than to succeed."""
    if not task.depends:
        return dict.fromkeys(task.dependencies, "")
    asked: dict[str, dict[str, None]] = {}
    is_negated = [False]  # For each open parenthesis.
    offset = 0
    for match in OPERAND.finditer(task.depends):
        negates = False
        for sign in task.depends[offset : match.start()]:
            if sign == "!":
                negates = not negates
            elif sign == "(":
                is_negated.append(is_negated[-1] != negates)
                negates = False
            elif sign == ")" and len(is_negated) > 1:
                is_negated.pop()
        offset = match.end()
        result = f"{'not ' if is_negated[-1] != negates else ''}{match[2] or 'Succeeded'}"
        asked.setdefault(match[1], {})[result] = None
    labels = {name: ", ".join(results) for name, results in asked.items()}
    return {name: "" if label == "Succeeded" else _line(label) for name, label in labels.items()}


def _loop(step: WorkflowStep) -> str:
    if step.with_items:
        return f"for each of {len(step.with_items)} items"
    if sequence := step.with_sequence:
        if sequence.count is not None:
            return f"{sequence.count} times"
        return f"for {sequence.start or 0} to {sequence.end}"
    return f"for each of {step.with_param}" if step.with_param else ""


def _line(text: str) -> str:
    text = printable(" ".join(text.split()))
    text = "".join(each if each.isprintable() else "\ufffd" for each in text[: _LONGEST_LINE + 1])
    return text if len(text) <= _LONGEST_LINE else f"{text[: _LONGEST_LINE - 3]}..."
