"""What a test asserts on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from tiphys.base.errors import NotFound
from tiphys.expressions.durations import format_duration
from tiphys.operations.written import is_attempt
from tiphys.ports.runner import Step
from tiphys.spec.names import template_of
from tiphys.spec.problems import printable
from tiphys.spec.times import to_seconds
from tiphys.spec.types.status import COMPLETED, Node, NodeType, Phase, is_cache_hit
from tiphys.spec.types.values import Inputs, Outputs
from tiphys.testing._artifacts import Content, Contents
from tiphys.testing._errors import faulty
from tiphys.testing._harness.attempts import Attempt
from tiphys.testing._harness.session import Session
from tiphys.testing._names import DefinedNames, Segment, segments_of

NOT_REACHED = "NotReached"
_GROUPS = (NodeType.STEP_GROUP, NodeType.TASK_GROUP)
_ROWS_SHOWN = 60


@dataclass(frozen=True, kw_only=True)
class StepResult:
    """One step, task or item of a loop. With retries, it is as its last attempt left it."""

    name: str
    phase: str
    attempts: int = 0
    message: str = ""
    inputs: dict[str, str] = field(default_factory=dict, repr=False)
    outputs: dict[str, str] = field(default_factory=dict, repr=False)
    artifacts: Mapping[str, Content] = field(default_factory=dict, repr=False, compare=False)
    input_artifacts: Mapping[str, Content] = field(default_factory=dict, repr=False, compare=False)
    result: str | None = field(default=None, repr=False)
    exit_code: int | None = field(default=None, repr=False)
    command: list[str] = field(default_factory=list, repr=False)
    log: str = field(default="", repr=False)
    started: float | None = field(default=None, repr=False)  # Seconds into the workflow.
    elapsed: float = field(default=0, repr=False)


class _Entry(NamedTuple):
    path: tuple[Segment, ...]
    nodes: list[Node]  # More than one if a template around it was retried.


class WorkflowResult:
    """A workflow that has ended, or that waits for something which the test never does."""

    def __init__(self, session: Session, vocabulary: DefinedNames) -> None:
        self._attempts, self._artifacts = session.attempts, session.artifacts
        self._start, self._now = session.start, session.loop.clock()
        self._vocabulary = vocabulary
        self._workflow = session.workflow
        self._nodes = session.workflow.status.nodes

    def __repr__(self) -> str:
        name, elapsed = self._workflow.metadata.name, format_duration(self.elapsed)
        return f"<WorkflowResult {name}: {self.phase} after {elapsed}>"

    @property
    def phase(self) -> str:
        return self._workflow.status.phase

    @property
    def message(self) -> str:
        return self._workflow.status.message

    @property
    def elapsed(self) -> float:
        """Seconds on the virtual clock."""
        return round(self._now - self._start, 6)

    @property
    def outputs(self) -> dict[str, str]:
        """The entrypoint's output parameters, and those that have a `globalName`."""
        entry = self._nodes.get(self._workflow.metadata.name)
        return _values(entry.outputs if entry else None) | _values(self._workflow.status.outputs)

    @property
    def artifacts(self) -> Mapping[str, Content]:
        """The entrypoint's output artifacts, and those that have a `globalName`."""
        entry = self._nodes.get(self._workflow.metadata.name)
        sections = filter(None, (entry.outputs if entry else None, self._workflow.status.outputs))
        return Contents(self._artifacts, (each for at in sections for each in at.artifacts))

    @property
    def order(self) -> list[str]:
        """The steps that ran, as they began. One that was retried comes once."""
        return list(dict.fromkeys(self._name(self._nodes[key]) for key in self._attempts.by_node))

    @property
    def max_parallel(self) -> int:
        """The most steps that ran at once."""
        return self._attempts.most_at_once

    def steps(self, name: str = "*") -> list[StepResult]:
        """Each step or item with that name, path or template."""
        return [self._describe(entry) for entry in self._matching(name)]

    def step(self, name: str) -> StepResult:
        """The only one. If the workflow never came to it, its phase is NotReached."""
        found = self.steps(name)
        if len(found) > 1:
            names = ", ".join(each.name for each in found[:5])
            raise faulty(f"'{name}' is {len(found)} steps ({names}). Name one, or use steps().")
        return found[0] if found else StepResult(name=name, phase=NOT_REACHED)

    def ran_in_order(self, *names: str) -> bool:
        """Each of these ran, and had wholly ended before the next began."""
        spans = [self._attempts_within(name) for name in names]
        return all(spans) and all(
            each.ended is not None and each.ended < later[0].began
            for earlier, later in pairwise(spans)
            for each in earlier
        )

    def why(self, name: str = "") -> str:
        """What `tiphys why` would say. It is for people, so its wording may change."""
        from tiphys.explain.explain import explain
        from tiphys.explain.wording import as_text

        found = self._matching(name) if name else []
        asked = found[0].nodes[-1].id if len(found) == 1 else name
        try:
            explanation = explain(self._workflow, asked, now=self._now)
        except NotFound as error:
            raise faulty(str(error)) from None
        for cause in explanation.causes:
            attempt = self._attempts.by_node.get(cause.node_id)
            cause.log = attempt.log.splitlines()[-10:] if attempt else []
        return as_text(explanation)

    def __str__(self) -> str:
        """Each step with its times, then the cause of the outcome."""
        shown = [node for node in self._nodes.values() if _is_leaf(node)]
        rows = [self._row(node) for node in shown[:_ROWS_SHOWN]]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [repr(self)[len("<WorkflowResult ") : -1]]
        lines += ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        lines += [f"  and {len(shown) - len(rows):,} more"] if len(shown) > len(rows) else []
        if self.phase != Phase.SUCCEEDED:
            lines += ["", self.why()]
        empty = {
            f"{self._name(self._nodes[key])}: {output}": None
            for key, attempt in self._attempts.by_node.items()
            for output in attempt.unscripted
        }
        if empty:
            lines += ["", "Empty, since the test scripts no value:"]
            lines += [f"  {printable(each)}" for each in list(empty)[:10]]
        return "\n".join(lines)

    def _row(self, node: Node) -> tuple[str, ...]:
        number = node.name[node.name.rfind("(") + 1 : -1] if is_attempt(node) else ""
        name = self._name(node) + (f", attempt {int(number) + 1}" if number.isdigit() else "")
        began = format_duration(self._seconds(node.started_at))
        return began, printable(name), node.phase, printable(node.message[:200])

    @cached_property
    def _entries(self) -> list[_Entry]:
        by_path: dict[tuple[Segment, ...], list[Node]] = {}
        for node in self._nodes.values():
            is_repeat = is_attempt(node) and node.name.endswith(")")
            if node.type not in _GROUPS and not is_repeat:
                by_path.setdefault(self._path(node), []).append(node)
        return [_Entry(*each) for each in by_path.items()]

    def _matching(self, name: str) -> list[_Entry]:
        pattern = self._vocabulary.pattern(name)
        by_step = [entry for entry in self._entries if pattern.rank(entry.path, "")]
        return by_step or [
            entry
            for entry in self._entries
            if entry.nodes[-1].type != NodeType.CONTAINER
            and pattern.rank(entry.path, template_of(entry.nodes[-1]))
        ]

    def _attempts_within(self, name: str) -> list[Attempt]:
        paths = {entry.path for entry in self._matching(name)}
        found = []
        for key, attempt in self._attempts.by_node.items():
            path = self._path(self._nodes[key])
            if any(path[:length] in paths for length in range(len(path) + 1)):
                found.append(attempt)
        return found

    def _describe(self, entry: _Entry) -> StepResult:
        node = entry.nodes[-1]
        tries = [each for earlier in entry.nodes for each in self._tries(earlier)]
        attempt = self._attempts.by_node.get(tries[-1].id) if tries else None
        outputs = node.outputs or Outputs()
        inputs = attempt.step.template.inputs if attempt and attempt.step else node.inputs
        started = self._seconds(node.started_at)
        return StepResult(
            name=self._name(node),
            phase=node.phase,
            attempts=len(tries),
            message=node.message,
            inputs=_values(node.inputs) | _values(tries[-1].inputs if tries else None),
            outputs=_values(outputs),
            artifacts=Contents(self._artifacts, outputs.artifacts),
            input_artifacts=Contents(self._artifacts, inputs.artifacts if inputs else ()),
            result=attempt.result if attempt and outputs.result is None else outputs.result,
            exit_code=int(outputs.exit_code) if outputs.exit_code else None,
            command=_command(attempt.step) if attempt and attempt.step else [],
            log=attempt.log if attempt else "",
            started=started,
            elapsed=self._seconds(node.finished_at) - started,
        )

    def _tries(self, node: Node) -> list[Node]:
        if node.type == NodeType.RETRY:
            children = (self._nodes[key] for key in node.children or ())
            return [child for child in children if child.name.startswith(f"{node.name}(")]
        has_run = node.phase in (*COMPLETED, Phase.RUNNING) and node.type != NodeType.SKIPPED
        return [node] if has_run and not is_cache_hit(node) else []

    def _path(self, node: Node) -> tuple[Segment, ...]:
        return segments_of(node.name, self._workflow.metadata.name)

    def _name(self, node: Node) -> str:
        return ".".join(map(str, self._path(node))) or template_of(node)

    def _seconds(self, timestamp: str | None) -> float:
        moment = to_seconds(timestamp) if timestamp else int(self._now)
        return moment - self._start


def _is_leaf(node: Node) -> bool:
    holders = (*_GROUPS, NodeType.STEPS, NodeType.DAG, NodeType.RETRY, NodeType.CONTAINER)
    return node.type not in holders


def _values(section: Inputs | Outputs | None) -> dict[str, str]:
    parameters = section.parameters if section else ()
    return {each.name: each.value for each in parameters if each.value is not None}


def _command(step: Step) -> list[str]:
    container = step.template.container or step.template.script or {}
    source = [container["source"]] if "source" in container else []
    return [*(container.get("command") or ()), *(container.get("args") or ()), *source]
