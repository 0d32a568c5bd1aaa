"""How two runs differ in spec, parameters, outputs and time, for the CLI and the server alike."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import msgspec
from msgspec import structs

from tiphys.operations.stored_run import has_steps
from tiphys.operations.tries import tries_of
from tiphys.operations.written import listed, spec_in_force
from tiphys.results.changes import Change, changes
from tiphys.results.pairing import pair_steps
from tiphys.results.steps import Cost, Data, RunHead, RunSteps, cost_of, head_of
from tiphys.spec.locations import completed, key_of, placed_at
from tiphys.spec.names import pod_name, template_of, template_scope
from tiphys.spec.types.artifact import Artifact, ArtifactLocation
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import UNSUCCESSFUL, Node, NodeType, Phase
from tiphys.spec.types.template import Template, container_names
from tiphys.spec.types.values import Arguments, Inputs, Outputs

_BORROWED = ("cached", "reused", "memoized")


class Place(NamedTuple):
    """An output artifact of one of the two runs."""

    side: int  # 0 for the left.
    node_id: str
    name: str


# Each file's digest by its path, which is "" for a single file. Or else why that is not known.
Content: TypeAlias = Mapping[str, str] | str


class StepSide(Cost, frozen=True, kw_only=True):
    name: str
    node_id: str
    phase: str
    origin: str = ""  # Such as "cached". Empty if it ran in this try.
    cache_miss: str = ""
    pod: str = ""
    containers: list[str] = []
    outputs: dict[str, str] = {}  # Its parameters, and `result`.
    artifacts: list[str] = []


class ArtifactChange(Data, frozen=True, kw_only=True):
    name: str
    state: str  # changed, added, removed, or unknown if one of the two cannot be read.
    detail: str = ""
    files: dict[str, str] = {}  # In a folder, the state of each file that differs.


class StepDiff(Data, frozen=True, kw_only=True):
    name: str
    differs: bool  # In more than time and origin.
    left: StepSide | None = None
    right: StepSide | None = None
    changes: list[Change] = []
    artifacts: list[ArtifactChange] = []


class Diff(Data, frozen=True, kw_only=True):
    left: RunHead
    right: RunHead
    spec: list[Change]
    parameters: list[Change]
    outputs: list[Change]
    steps: list[StepDiff]


class Comparison:
    """The caller reads the artifacts that `to_read` names, and gives their contents to `diff`."""

    def __init__(self, left: Workflow, right: Workflow) -> None:
        self._runs = RunSteps(left), RunSteps(right)
        self._pairs = pair_steps(*self._runs)

    def to_read(self) -> Iterator[tuple[Place, Artifact]]:
        for left, right in self._pairs:
            if left and right:
                ours, theirs = _artifacts(left), _artifacts(right)
                for name in (name for name in ours if name in theirs):
                    if self._without_reading(left, right, name) is None:
                        yield Place(0, left.id, name), ours[name]
                        yield Place(1, right.id, name), theirs[name]

    def diff(self, contents: Mapping[Place, Content], now: float) -> Diff:
        left, right = (each.workflow for each in self._runs)

        def compared(read: Callable[[Workflow], Any]) -> list[Change]:
            return list(changes("", read(left), read(right)))

        return Diff(
            left=head_of(left, now),
            right=head_of(right, now),
            spec=compared(_spec_of),
            parameters=compared(lambda each: _values(spec_in_force(each).arguments)),
            outputs=compared(lambda each: _values(each.status.outputs)),
            steps=[self._step(*pair, contents, now) for pair in self._pairs],
        )

    def _step(
        self, left: Node | None, right: Node | None, contents: Mapping[Place, Content], now: float
    ) -> StepDiff:
        ours, theirs = self._runs
        sides = (
            _side(ours, left, now) if left else None,
            _side(theirs, right, now) if right else None,
        )
        name = next(each.name for each in reversed(sides) if each)
        if not (left and right):
            return StepDiff(name=name, differs=True, left=sides[0], right=sides[1])
        found = list(changes("", _facts(ours, left), _facts(theirs, right)))
        templates = ours.run.written.in_force(left), theirs.run.written.in_force(right)
        if not has_steps(left) and templates[0] != templates[1]:
            names = template_of(left) or "(inline)", template_of(right) or "(inline)"
            edited = f"{names[1]}, edited" if names[0] == names[1] else names[1]
            found.insert(0, Change(path="template", left=names[0], right=edited))
        artifacts = list(self._artifact_changes(left, right, contents))
        return StepDiff(
            name=name,
            differs=bool(found) or any(each.state != "unknown" for each in artifacts),
            left=sides[0],
            right=sides[1],
            changes=found,
            artifacts=artifacts,
        )

    def _artifact_changes(
        self, left: Node, right: Node, contents: Mapping[Place, Content]
    ) -> Iterator[ArtifactChange]:
        ours, theirs = _artifacts(left), _artifacts(right)
        for name in ours | theirs:
            if name not in ours or name not in theirs:
                yield ArtifactChange(name=name, state="removed" if name in ours else "added")
            elif (doubt := self._without_reading(left, right, name)) is None:
                places = Place(0, left.id, name), Place(1, right.id, name)
                old, new = (contents.get(each, "it was not read") for each in places)
                if isinstance(old, str) or isinstance(new, str):
                    why = old if isinstance(old, str) else str(new)
                    yield ArtifactChange(name=name, state="unknown", detail=why)
                elif old != new:
                    yield _changed_files(name, old, new)
            elif doubt:
                yield ArtifactChange(name=name, state="unknown", detail=doubt)

    def _without_reading(self, left: Node, right: Node, name: str) -> str | None:
        """Empty if the two are one, a reason if reading cannot tell, and otherwise None."""
        ours, theirs = self._runs
        if _location(ours, left, name) != _location(theirs, right, name):
            return None
        if ours.workflow.metadata.uid == theirs.workflow.metadata.uid:
            # An earlier try may have a copy of what a later one overwrote.
            return "" if _try_of(ours, left) == _try_of(theirs, right) else None
        # A result that a cache gave names the file of the run that filled the cache.
        if any(
            run.origin(n).partition(",")[0] in _BORROWED
            for run, n in ((ours, left), (theirs, right))
        ):
            return ""
        return f"both runs wrote to {key_of(_artifacts(left)[name])}, so only one's is left"


def _location(run: RunSteps, node: Node, name: str) -> ArtifactLocation:
    artifact = completed(_artifacts(node)[name], run.run.written.repository_of(node))
    return placed_at(ArtifactLocation(), artifact)


def _try_of(run: RunSteps, node: Node) -> int:
    return node.kept_from_try or tries_of(run.workflow.metadata).number


def _side(run: RunSteps, node: Node, now: float) -> StepSide:
    origin, outputs = run.origin(node), node.outputs or Outputs()
    cost = cost_of(node, now) if node.usage or not origin else Cost()
    is_pod = node.type == NodeType.POD
    return StepSide(
        **structs.asdict(cost),
        name=run.name(node),
        node_id=node.id,
        phase=node.phase or Phase.PENDING,
        origin=origin,
        cache_miss=node.cache_miss,
        pod=pod_name(run.workflow.metadata, node) if is_pod else "",
        containers=container_names(run.run.written.in_force(node) or Template()) if is_pod else [],
        outputs=_values(outputs) | ({} if outputs.result is None else {"result": outputs.result}),
        artifacts=list(_artifacts(node)),
    )


def _facts(run: RunSteps, node: Node) -> dict[str, Any]:
    outputs = node.outputs or Outputs()
    # A template's message only names a node, whose ID is another in each run.
    tells = node.phase in UNSUCCESSFUL and not has_steps(node)
    return {
        "phase": node.phase or Phase.PENDING,
        "message": node.message if tells else None,
        "attempts": run.attempts(node),
        "inputs": _values(node.inputs),
        "outputs": _values(outputs),
        "result": outputs.result,
    }


def _values(holder: Arguments | Inputs | Outputs | None) -> dict[str, str]:
    given = holder.parameters if holder else ()
    values = ((each.name, each.default if each.value is None else each.value) for each in given)
    return {name: value for name, value in values if value is not None}


def _artifacts(node: Node) -> dict[str, Artifact]:
    """A template's own are those of its steps, which are compared there."""
    artifacts = node.outputs.artifacts if node.outputs and not has_steps(node) else ()
    return {each.name: each for each in artifacts if key_of(each)}


def _spec_of(workflow: Workflow) -> dict[str, Any]:
    """With the templates that it took from stored ones, and without its parameters' values."""
    spec, reference = spec_in_force(workflow), workflow.spec.workflow_template_ref
    parameters = [structs.replace(each, value=None) for each in spec.arguments.parameters]
    arguments = structs.replace(spec.arguments, parameters=[p for p in parameters if p.value_from])
    found: dict[str, Any] = {"arguments": {}}
    found |= msgspec.to_builtins(structs.replace(spec, arguments=arguments))
    own = template_scope(reference.name, reference.cluster_scope) if reference else None
    for key, template in workflow.status.stored_templates.items():
        if key.rpartition("/")[0] != own:  # Those are in the spec already.
            found[f"storedTemplates[{key}]"] = msgspec.to_builtins(template)
    return found


def _changed_files(name: str, old: Mapping[str, str], new: Mapping[str, str]) -> ArtifactChange:
    files = {
        path: "added" if path not in old else "removed" if path not in new else "changed"
        for path in sorted({*old, *new} - {""})
        if old.get(path) != new.get(path)
    }
    paths = {state: [p for p in files if files[p] == state] for state in sorted({*files.values()})}
    detail = "; ".join(f"{state} {listed(each)}" for state, each in paths.items())
    return ArtifactChange(name=name, state="changed", detail=detail, files=files)
