"""What a workflow needs that this machine lacks, with the project file's lines that give it."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct, structs

from tiphys.app.project.code_paths import entry_for_code
from tiphys.app.project.reachable import ReachableStep, ReachableSteps
from tiphys.base.errors import PortError
from tiphys.engine.workflow.joining import REPOSITORIES
from tiphys.local.detection import ENGINES
from tiphys.local.project.objects import why_absent
from tiphys.local.runner.kubelet.environment import command_of, inherited_variables
from tiphys.local.runner.kubelet.sources import Kind, Use, uses_by_pod
from tiphys.local.runner.kubelet.volumes import SUPPORTED_KINDS, kind_of
from tiphys.local.runner.preparing.stand_ins import (
    apply_to_pod,
    program_folders,
    runs_without_images,
)
from tiphys.local.supervisor.jobs import is_within
from tiphys.pods.build import all_containers, build_pod_spec
from tiphys.pods.needs import runs_executor
from tiphys.ports.runner import Step
from tiphys.spec import locations
from tiphys.spec.config.settings import Config
from tiphys.spec.project.matching import (
    entry_for,
    folder_for,
    outputs_left_out,
    parse_mount,
    without_tag,
)
from tiphys.spec.project.types import LOCAL_FOLDER, ImageStandIn, Project, Stub
from tiphys.spec.secret_refs import secrets_of
from tiphys.spec.types.artifact import ArtifactLocation, ArtifactRepository
from tiphys.spec.types.base import KubeObject, ObjectMeta
from tiphys.spec.types.template import Template, template_type
from tiphys.spec.types.values import Parameter

_SECTIONS: dict[Kind, str] = {"secret": "secrets", "configmap": "configMaps"}
_TITLES: dict[Kind, str] = {"secret": "Secret", "configmap": "ConfigMap"}
_NOT_STEPS = ("steps", "dag", "suspend")


class Need(Struct, frozen=True):
    sentence: str  # Empty for something that works as it is, and that `init` offers to replace.
    section: str = ""
    name: str = ""
    entry: Any = None
    is_certain: bool = False  # Without it the workflow cannot succeed.
    is_guess: bool = False  # The entry is one of several remedies.
    use: Use | None = None  # It is a need only if there is no such object or key.


class Needs:
    def __init__(
        self, reachable: ReachableSteps, project: Project, config: Config, runner: str
    ) -> None:
        self._reachable, self._project, self._config, self._runner = (
            reachable,
            project,
            config,
            runner,
        )
        self._settings = project.settings
        self._path = inherited_variables()["PATH"]

    def all(self, repository: ArtifactRepository | None) -> Iterator[Need]:
        spec = self._reachable.settings
        for need in self._of_locations([locations.repository_location(repository)]):
            yield structs.replace(need, is_certain=False)  # No step may have an artifact.
        yield from self._of_parameters(spec.arguments.parameters)
        if reference := spec.artifact_repository_ref:
            name, key = reference.config_map or REPOSITORIES, reference.key
            need = self._of_use(Use("configmap", name, key or None))
            yield structs.replace(need, entry={key: "{}"} if key else {}, is_guess=not key)
        for reached in self._reachable.steps():
            is_certain = reached.is_certain
            for need in self._of_step(reached):
                if "{{" not in need.name + ((need.use and need.use.key) or ""):
                    yield structs.replace(need, is_certain=need.is_certain and is_certain)

    def _of_step(self, reached: ReachableStep) -> Iterator[Need]:
        template = reached.template
        name, kind = template.name or reached.step, template_type(template)
        stub = entry_for(reached.step, template.name, self._settings.stubs)
        yield from self._of_parameters(template.inputs.parameters)
        if kind in _NOT_STEPS:
            if stub and not self._is_also_a_leaf(reached):
                yield Need(
                    f"{name} is a {kind} template, which cannot have a stub.", is_certain=True
                )
            return
        yield from self._of_locations([*template.outputs.artifacts, template.archive_location])
        if stub:
            if (lacking := outputs_left_out(template, stub)) != Stub() and not template.daemon:
                sentence = f"The stub of {name} lacks some of its outputs."
                key = reached.step if reached.step in self._settings.stubs else name
                yield Need(sentence, "stubs", key, msgspec.to_builtins(lacking), True)
        elif template.resource:
            sentence = f"{name} is a resource template, which needs a cluster."
            yield Need(sentence, "stubs", name, _stub_of(template), True)
        else:
            listed = template.data and template.data.source and template.data.source.artifact_paths
            yield from self._of_locations([*template.inputs.artifacts, listed or None])
            for each in secrets_of(template.http):
                yield self._of_use(Use("secret", each.name, each.key, each.optional))
            if not runs_executor(template) and (pod := self._pod_of(template)):
                yield from self._of_pod(pod, template, name)

    def _is_also_a_leaf(self, reached: ReachableStep) -> bool:
        """Its name may be that of a step inside it as well, which the stub is then meant for."""
        names = {reached.step, reached.template.name} & self._settings.stubs.keys()
        leaves = (r for r in self._reachable.steps() if template_type(r.template) not in _NOT_STEPS)
        return any(names & {each.step, each.template.name} for each in leaves)

    def _pod_of(self, template: Template) -> KubeObject | None:
        spec = self._reachable.settings
        own = [{"name": (c.get("metadata") or {}).get("name")} for c in spec.volume_claim_templates]
        settings = structs.replace(spec, volumes=[*spec.volumes, *own])
        template = structs.replace(template, active_deadline_seconds=None)
        step = Step(
            name="",
            node_id="",
            node_name="",
            workflow=ObjectMeta(),
            template=template,
            settings=settings,
        )
        with suppress(PortError):  # A patch may need a value that only the run knows.
            return build_pod_spec(step, self._config)
        return None

    def _of_pod(self, pod: KubeObject, template: Template, name: str) -> Iterator[Need]:
        uses_images = self._runner in ENGINES and not runs_without_images(pod, self._project)
        images = {each.get("name"): each.get("image") or "" for each in all_containers(pod)}
        environments = apply_to_pod(pod, self._project)
        for container in () if uses_images else all_containers(pod):
            image, own = images[container.get("name")], environments[container.get("name", "")]
            if not (command := command_of(container, {}, self._config)[0]):
                sentence = f"The image {image} has a command that only a container engine can read."
                is_known = "{{" not in image  # An entry may be for the tag that the run works out.
                yield Need(sentence, "images", without_tag(image), {"command": []}, is_known)
            elif found := entry_for_code(container, own, self._project.root or os.getcwd()):
                sentence = f"{name} may look for the project's {found[0]} in the image {image}."
                yield Need(sentence, "images", without_tag(image), found[1])
            elif self._lacks(command[0], container, own, template):
                sentence = f"{name} runs {command[0]}, which this machine does not have."
                yield Need(sentence, "stubs", name, _stub_of(template), is_guess=True)
        mounted = {m.get("name") for c in all_containers(pod) for m in c.get("volumeMounts") or ()}
        volumes = (each for each in pod["volumes"] if each.get("name") in mounted)
        pod["volumes"] = [each for each in volumes if not folder_for(each, self._settings)]
        yield from map(self._of_use, uses_by_pod(pod))
        yield from filter(None, map(_of_volume, pod["volumes"]))

    def _lacks(
        self, program: str, container: KubeObject, own: ImageStandIn, template: Template
    ) -> bool:
        if "{{" in program or "$" in program:
            return False
        if "/" not in program:
            sets_path = any(each.get("name") == "PATH" for each in container["env"])
            search = os.pathsep.join([*program_folders(own), own.env.get("PATH", self._path)])
            return not sets_path and shutil.which(program, path=search) is None
        given = [each.get("mountPath") or "" for each in container.get("volumeMounts") or ()]
        given += [each.path for each in template.inputs.artifacts if each.path]
        given += [parse_mount(each).path for each in own.mounts]
        path = os.path.join("/", container.get("workingDir") or "", program)
        return not os.path.exists(path) and not any(is_within(path, each) for each in given)

    def _of_parameters(self, parameters: list[Parameter]) -> Iterator[Need]:
        for each in parameters:
            source = each.value_from if each.value is None else None
            if source and (key := source.config_map_key_ref) and source.default is None:
                need = self._of_use(Use("configmap", key.name, key.key, key.optional))
                # Its caller may give a value, and Argo too would end in Error without one.
                yield structs.replace(need, is_certain=False)

    def _of_locations(self, found: list[ArtifactLocation | None]) -> Iterator[Need]:
        for location in filter(None, found):
            if not locations.is_complete(location) or not (place := locations.place_of(location)):
                continue
            if place in self._project.places:
                continue
            uses = [
                Use("secret", s.name, s.key, s.optional) for s in secrets_of(location) if s.name
            ]
            if not locations.is_in_bucket(location):
                yield Need("", "urls", place, "." if location.git else "FILE", is_guess=True)
                yield from map(self._of_use, uses)
                continue
            entry = f"{LOCAL_FOLDER}/buckets/{_file_name(place)}"
            yield Need("", "buckets", place, entry)
            for use in uses:
                sentence = f"The bucket {place} needs a folder here, or the Secret {use.name}."
                is_certain = not getattr(location, "optional", False)
                yield Need(sentence, "buckets", place, entry, is_certain, use=use)

    def _of_use(self, use: Use) -> Need:
        title, section = f"The {_TITLES[use.kind]} {use.name}", _SECTIONS[use.kind]
        settings = self._settings
        known = (settings.secrets if use.kind == "secret" else settings.config_maps).get(use.name)
        for key, source in (known or {}).items():
            if use.key in (key, None) and (reason := why_absent(source)):
                if use.key is None and not all(map(why_absent, (known or {}).values())):
                    return Need(f"{title} has no {key}, since {reason}.")  # The step may not mind.
                return Need(f"{title} has no {key}, since {reason}.", is_certain=True, use=use)
        if use.key is None:
            return Need(f"{title} is missing.", section, use.name, {}, True, use=use)
        entry = {use.key: {"env": re.sub(r"\W", "_", f"{use.name}_{use.key}").upper()}}
        return Need(f"{title} needs the key {use.key}.", section, use.name, entry, True, use=use)


def _of_volume(volume: KubeObject) -> Need | None:
    kind, name = kind_of(volume), volume.get("name") or ""
    sources = (volume.get("projected") or {}).get("sources") or ()
    if any(each.get("serviceAccountToken") for each in sources):
        kind = "service account's"
    entry = f"{LOCAL_FOLDER}/volumes/{_file_name(name)}"
    if kind == "persistentVolumeClaim":
        claim = volume[kind].get("claimName") or ""
        key = name if "{{" in claim else claim
        return Need("", "volumes", key, f"{LOCAL_FOLDER}/volumes/{_file_name(key)}")
    if kind in SUPPORTED_KINDS:
        return None
    return Need(f"The {kind} volume {name} needs a cluster.", "volumes", name, entry, True)


def _stub_of(template: Template) -> dict[str, Any]:
    entry: dict[str, Any] = msgspec.to_builtins(outputs_left_out(template, Stub()))
    return entry


def _file_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", name).strip("-")
