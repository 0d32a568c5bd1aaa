"""A run's outputs by step, and the names of the folders and files that its artifacts go to."""

import hashlib
import posixpath
import re
from typing import NamedTuple

from tiphys.base.errors import NotFound
from tiphys.operations.stored_run import has_steps
from tiphys.operations.written import find_nodes
from tiphys.results.steps import Data, RunSteps
from tiphys.spec.locations import key_of
from tiphys.spec.problems import did_you_mean
from tiphys.spec.types.artifact import Artifact
from tiphys.spec.types.status import Node, Phase
from tiphys.spec.types.values import Outputs

_LONGEST_NAME = 120  # File systems allow 255 bytes, and a letter may take several.
_ITEM = re.compile(r"\((\d+):?(.*?)\)", re.DOTALL)
_SUFFIX = re.compile(r"(\.tar)?\.[A-Za-z0-9]{1,10}\Z")


class StepOutputs(Data, frozen=True, kw_only=True):
    phase: str
    origin: str = ""  # Such as "cached". Empty if it ran in this try.
    parameters: dict[str, str]
    result: str | None = None
    exit_code: str | None = None
    artifacts: dict[str, str | None]  # Where each is now, or None if it was not fetched.


class ArtifactToUnpack(NamedTuple):
    """An artifact, and its place below the chosen folder."""

    step: str
    node: Node
    artifact: Artifact
    folder: str
    name: str

    @property
    def file_name(self) -> str:
        """If it is a single file, it keeps its extension, by which programs know it."""
        is_log = not self.artifact.path and key_of(self.artifact).endswith(".log")
        suffix = _SUFFIX.search(".log" if is_log else posixpath.basename(self.artifact.path))
        return self.name + suffix[0] if suffix else self.name


def chosen_steps(steps: RunSteps, wanted: str) -> dict[str, Node]:
    """By name: all that have outputs, or the step that the user means and those inside it."""
    run, outcomes = steps.run, steps.outcomes()
    if not wanted:
        return {steps.name(node): node for node in outcomes if node.outputs}
    named = [node for node in outcomes if steps.name(node) == wanted]
    if not (found := named or find_nodes(steps.workflow, wanted)):
        hint = did_you_mean(wanted, [steps.name(node) for node in outcomes])
        raise NotFound(f"{steps.workflow.metadata.name} has no step {wanted}. {hint}".strip())
    inside = run.ids_within(node.id for node in found)
    # An earlier attempt, or a step in one, counts only if it is asked for.
    nodes = [node for node in outcomes if node.id in inside] or [
        node for node in run.nodes.values() if node.id in inside
    ]
    return {steps.name(node): node for node in nodes if node.outputs or not has_steps(node)}


def outputs_of(steps: RunSteps, node: Node, places: dict[str, str]) -> StepOutputs:
    outputs = node.outputs or Outputs()
    return StepOutputs(
        phase=node.phase or Phase.PENDING,
        origin=steps.origin(node),
        parameters=parameters_of(outputs),
        result=outputs.result,
        exit_code=outputs.exit_code,
        artifacts={each.name: places.get(each.name) for each in outputs.artifacts if key_of(each)},
    )


def parameters_of(outputs: Outputs | None) -> dict[str, str]:
    given = outputs.parameters if outputs else ()
    return {each.name: each.value for each in given if each.value is not None}


def wanted_artifacts(steps: RunSteps, chosen: dict[str, Node]) -> list[ArtifactToUnpack]:
    """A step's folder has the same name whichever steps are chosen."""
    folders = _distinct([*(steps.name(node) for node in steps.outcomes()), *chosen], dots=True)
    wanted = []
    for step, node in chosen.items():
        artifacts = [each for each in (node.outputs or Outputs()).artifacts if key_of(each)]
        names = _distinct([each.name for each in artifacts], dots=False)
        wanted += [
            ArtifactToUnpack(step, node, each, folders[step], names[each.name])
            for each in artifacts
        ]
    return wanted


def _distinct(names: list[str], *, dots: bool) -> dict[str, str]:
    """One plain part of a path for each name, distinct even where case is ignored."""
    plain = {name: _plain(name, dots) for name in names}
    users: dict[str, int] = {}
    for each in plain.values():
        users[each.casefold()] = users.get(each.casefold(), 0) + 1

    def own(name: str, text: str) -> str:
        if text and users[text.casefold()] == 1 and len(text.encode()) <= _LONGEST_NAME:
            return text
        start = text.encode()[:_LONGEST_NAME].decode(errors="ignore")
        return f"{start}+{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:10]}"

    return {name: own(name, text) for name, text in plain.items()}


def _plain(name: str, dots: bool) -> str:
    """`build.compile(0:arm/v7)` becomes `build.compile_0_arm-v7`."""
    text = _ITEM.sub(lambda item: f"_{item[1]}_{item[2]}".removesuffix("_"), name)
    return re.sub(r"[^\w.-]+" if dots else r"[^\w-]+", "-", text).strip(".-")
