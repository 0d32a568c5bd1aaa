"""The kept steps whose files are gone, although a step that has yet to run reads them."""

import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import msgspec

from tiphys.engine.values.mentions import COMPUTED, artifacts_read_by, global_artifacts_read_by
from tiphys.operations.reopen import Reopening
from tiphys.operations.stored_run import has_steps
from tiphys.operations.written import Written, calls_of_workflow
from tiphys.spec.locations import key_of
from tiphys.spec.types.artifact import Artifact, ArtifactLocation
from tiphys.spec.types.status import COMPLETED, Node, NodeType, is_cache_hit
from tiphys.spec.types.template import Template, WorkflowStep, calls_in, hook_calls, members_of
from tiphys.spec.types.workflow_spec import WorkflowSpec

_TAG = re.compile(r"\{\{.*?\}\}")


class Losses(NamedTuple):
    """What the store knows to be gone, beyond what the workflow itself records."""

    claims: Collection[str] = ()  # By the names of their volumes.
    artifacts: Collection[str] = ()  # Their keys.


class LostFiles:
    """`edited` is the spec that goes on."""

    def __init__(self, plan: Reopening, edited: Written, losses: Losses) -> None:
        self._plan, self._run, self._edited = plan, plan.run, edited
        status = plan.run.workflow.status
        self._claims = {each.get("name") for each in status.persistent_volume_claims}
        self._claims.difference_update(losses.claims)
        self.reasons: dict[str, str] = {}  # Why each node runs again.
        self.makers: dict[str, tuple[Node, Artifact]] = {}  # By key.
        self._gone = set(losses.artifacts)
        for node in sorted(plan.run.nodes.values(), key=lambda node: node.finished_at or ""):
            for artifact in node.outputs.artifacts if node.outputs and not has_steps(node) else ():
                if key := key_of(artifact):
                    self._note(key, node, artifact)

    def make_again(self) -> bool:
        """Add their makers to the plan, and say whether there were any."""
        known = len(self.reasons)
        self._refill_claims()
        work = list(self.needed_artifacts() & self._gone) if self._gone else []
        while work:
            node, artifact = self.makers[work.pop()]
            if node.id not in self.reasons and node.id not in self._plan.asked_for:
                self._run_again(node, f"its artifact {artifact.name} is gone")
                taken = (key_of(each) for each in (node.inputs.artifacts if node.inputs else ()))
                work += (key for key in taken if key in self._gone and key in self.makers)
        return len(self.reasons) > known

    def needed_artifacts(self) -> set[str]:
        """The keys of those that kept steps made, and that the rest of the run may read."""
        templates = self._templates_to_run()
        found = [artifact for b in self._plan.boundaries() for artifact in self._read_in(b)]
        exported = self._run.workflow.status.outputs
        names = set(global_artifacts_read_by([*templates, *self._steps_to_run()]))
        found += _named(exported.artifacts if exported else [], names)
        keys = {key_of(artifact) for artifact in found}
        for written in _written_keys(templates, self._steps_to_run()):
            keys.update(filter(_pattern_of(written).match, self.makers))
        return {key for key in keys & self.makers.keys() if self._plan.keeps(self.makers[key][0])}

    def _note(self, key: str, node: Node, artifact: Artifact) -> None:
        if not is_cache_hit(node) or key not in self.makers:
            self.makers[key] = (node, artifact)
        if artifact.deleted:
            self._gone.add(key)

    def _run_again(self, node: Node, reason: str) -> None:
        self.reasons[node.id] = reason
        self._plan.run_again(node)

    def _refill_claims(self) -> None:
        run, spec = self._run, self._edited.spec
        if self._claims.issuperset(_claim_names(spec)):
            return
        wanted = {claim for each in self._templates_to_run() for claim in _claims_of(each, spec)}
        wanted -= self._claims
        written: dict[int, list[str]] = {}
        for node in run.nodes.values() if wanted else ():
            # A daemon that merely starts again would lack what kept steps stored through it.
            is_kept = self._plan.keeps(node) or node.id in self._plan.restarted
            if not is_kept or not _may_have_written(node) or node.id in self._plan.removed:
                continue
            if template := run.written.in_force(node):
                if id(template) not in written:
                    claims = _claims_of(template, run.spec)
                    written[id(template)] = [name for name in claims if claims[name]]
                if lost := wanted.intersection(written[id(template)]):
                    self._run_again(node, f"the volume claim {min(lost)} is gone")

    def _pending(self) -> Iterator[tuple[WorkflowStep, str]]:
        """The calls that have yet to be made, each with its scope."""
        plan, edited = self._plan, self._edited
        yield from ((call, "") for call in calls_of_workflow(edited.spec)[1:])
        boundaries = plan.boundaries()
        going_on = {each.id for each in boundaries}
        for boundary in boundaries:
            if template := edited.template_of(boundary):
                scope = edited.scope_in(boundary)
                for step in plan.pending_steps(boundary, template):
                    yield from ((call, scope) for call in hook_calls(step))
                    # A template that goes on answers for itself, as one of these boundaries.
                    node = self._run.step_named(boundary, step.name)
                    if node is None or node.id not in going_on:
                        yield step, scope

    def _steps_to_run(self) -> list[WorkflowStep]:
        return [step for step, _ in self._pending()]

    def _templates_to_run(self) -> list[Template]:
        return [template for _, template, _ in self._edited.reached_from(self._pending())]

    def _read_in(self, boundary: Node) -> Iterator[Artifact]:
        template = self._edited.template_of(boundary)
        if template is None:
            return
        readers = [template.outputs, *self._plan.pending_steps(boundary, template)]
        for step, name in set(artifacts_read_by(readers)):
            for each in [step] if step != COMPUTED else [s.name for s in members_of(template)]:
                node = self._run.step_named(boundary, each)
                yield from _named(node.outputs.artifacts if node and node.outputs else [], {name})


def _may_have_written(node: Node) -> bool:
    is_pod = not has_steps(node) and node.type != NodeType.CONTAINER
    return not is_cache_hit(node) and node.phase in COMPLETED and (is_pod or bool(node.pod_ip))


def _named(artifacts: list[Artifact], names: set[str]) -> list[Artifact]:
    return [each for each in artifacts if each.name in names or COMPUTED in names]


def _written_keys(templates: list[Template], steps: list[WorkflowStep]) -> set[str]:
    """A step may read another's artifact by its key, without naming that step."""
    places: list[ArtifactLocation | None] = []
    for step in [*steps, *(call for template in templates for call in calls_in(template))]:
        places += step.arguments.artifacts
    for template in templates:
        places += template.inputs.artifacts
        if template.data and template.data.source:
            places.append(template.data.source.artifact_paths)
        if template.resource and template.resource.manifest_from:
            places.append(template.resource.manifest_from.artifact)
    return {key for place in places if place and (key := key_of(place))}


def _pattern_of(written: str) -> re.Pattern[str]:
    """The keys that it may be or hold, and the folders that it may lie in."""

    def with_tags_as(filler: str, text: str) -> str:
        return filler.join(map(re.escape, _TAG.split(text)))

    folders = (with_tags_as("[^/]*", str(each)) + "/?$" for each in PurePosixPath(written).parents)
    return re.compile("|".join([with_tags_as(".*", written), *folders]))


def _claim_names(spec: WorkflowSpec) -> list[str]:
    return [(each.get("metadata") or {}).get("name", "") for each in spec.volume_claim_templates]


def _claims_of(template: Template, spec: WorkflowSpec) -> dict[str, bool]:
    """The workflow's claims that it may mount, and whether it may write to each."""
    names = _claim_names(spec)
    volumes = {name: name for name in names}
    for volume in (*spec.volumes, *template.volumes):
        claim = (volume.get("persistentVolumeClaim") or {}).get("claimName", "")
        if (name := claim.removeprefix("{{workflow.name}}-")) != claim and name in names:
            volumes[volume.get("name", "")] = name
    is_pod = template.steps is None and template.dag is None and template.suspend is None
    patches = template.pod_spec_patch + spec.pod_spec_patch if is_pod else ""
    claims = {name: True for name in names if name in patches and "volumeMounts" in patches}
    for mount in _mounts_in(msgspec.to_builtins(template) if is_pod else {}):
        name = mount.get("name", "")
        for claim in names if "{{" in name else [volumes[name]] if name in volumes else []:
            claims[claim] = claims.get(claim, False) or mount.get("readOnly") is not True
    return claims


def _mounts_in(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield from value.get("volumeMounts") or ()
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from _mounts_in(each)
