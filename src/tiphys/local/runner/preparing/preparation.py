"""Turning a step into a job: its volumes, variables, script and inputs, all in its folder."""

import os
import posixpath
import re
from pathlib import Path
from typing import TYPE_CHECKING

from tiphys.base.errors import PortError
from tiphys.expressions.durations import parse_duration
from tiphys.local.home import artifact_folder
from tiphys.local.runner.files.folders import WorkflowFolders, write_file
from tiphys.local.runner.files.journal import Record
from tiphys.local.runner.files.view import Mount
from tiphys.local.runner.isolations.isolation import Draft, Isolation, Setting
from tiphys.local.runner.kubelet.environment import command_of, variables_of
from tiphys.local.runner.kubelet.probes import probes_of
from tiphys.local.runner.kubelet.sources import Sources
from tiphys.local.runner.kubelet.volumes import Volumes
from tiphys.local.runner.preparing.stand_ins import give_environment
from tiphys.local.supervisor.jobs import Role, new_container
from tiphys.pods import build
from tiphys.pods.checks import check_pod_spec
from tiphys.pods.needs import archives_logs
from tiphys.ports.runner import Step
from tiphys.spec.config.settings import Config
from tiphys.spec.project.types import Project
from tiphys.spec.types.artifact import Artifact
from tiphys.spec.types.base import KubeObject
from tiphys.spec.types.template import Template

if TYPE_CHECKING:
    from tiphys.artifacts.storage import Storage

STDOUT_FILE = "stdout"
TERMINATION_FILE = "{}.termination"

_TERMINATION_PATH = "/dev/termination-log"
_LONGEST_ARGUMENT = 131071  # Linux refuses a longer one, so Argo passes it as `@FILE`.


class Preparation:
    """Blocks, and raises PortError or OSError if the step cannot start."""

    def __init__(
        self,
        setting: Setting,
        isolation: Isolation,
        sources: Sources,
        folders: WorkflowFolders,
        config: Config,
        project: Project | None,
    ) -> None:
        check_pod_spec(setting.pod)
        self._setting, self._isolation, self._sources = setting, isolation, sources
        self._step, self._pod, self._folder = setting.step, setting.pod, setting.job["folder"]
        self._home, self._config, self._project = folders.home, config, project
        self._volumes = Volumes(self._step, self._pod, sources, folders, self._folder, project)

    def stage(self, shell: list[str] | None = None) -> list[Draft]:
        """The containers, with all their files. With `shell`, that runs in the main's place."""
        template, record = self._step.template, self._setting.record
        drafts = self._draft_all()
        mains = [draft for draft in drafts if draft.container["role"] == "main"]
        if not mains:
            raise PortError("the step has no main container")
        main = next((each for each in mains if each.spec["name"] == build.MAIN), mains[0])
        sharing = [main]
        if mirroring := build.mirroring_names(template):
            sharing += [draft for draft in drafts if draft.spec["name"] in mirroring]
        self._give_script(sharing)
        self._stage_inputs(sharing)
        main.outputs = output_paths(template)
        outputs = template.outputs
        if (
            outputs.parameters
            or outputs.artifacts
            or archives_logs(template)
            or record.captures_result
        ):
            record.template = Template(outputs=outputs, archive_location=template.archive_location)
            record.view, record.writer = main.view, writer_of(self._step)
        if record.captures_result:
            main.container["stdout"] = f"{self._folder}/{STDOUT_FILE}"
        if shell is not None:
            main.container["argv"], main.has_command = shell, True
            drafts = [*(each for each in drafts if each.container["role"] == "init"), main]
        return drafts

    def prepare_sidecars(self, files: dict[str, dict[str, str]]) -> None:
        """For a step whose main process is ours. `files` are ours, by container and path."""
        drafts = [self._draft(spec, "sidecar", []) for spec in self._pod["containers"]]
        for draft in drafts:
            for path, source in files[draft.spec["name"]].items():
                self._isolation.give_file(draft, path, source)
        self.complete(drafts)

    def complete(self, drafts: list[Draft]) -> None:
        """Fill in the setting's job and record."""
        for draft in drafts:
            self._isolation.complete(self._setting, draft)
            self._setting.job["containers"].append(draft.container)
            self._setting.record.roles[draft.container["name"]] = draft.container["role"]

    def _draft_all(self) -> list[Draft]:
        template = self._step.template
        drafts: list[Draft] = []
        after: list[str] = []
        for spec in self._pod["initContainers"]:
            stays = spec.get("restartPolicy") == "Always"  # Kubernetes' own kind of sidecar.
            drafts.append(self._draft(spec, "restartable" if stays else "init", after))
            after = after if stays else [spec["name"]]
        mains = build.main_names(template)
        members = template.container_set.containers if template.container_set else []
        needs = {each.get("name"): each.get("dependencies") or [] for each in members}
        for spec in self._pod["containers"]:
            role: Role = "main" if spec.get("name") in mains else "sidecar"
            drafts.append(self._draft(spec, role, after + needs.get(spec.get("name"), [])))
        if len(drafts) > 1 or members:
            _check_order(drafts)
        return drafts

    def _draft(self, spec: KubeObject, role: Role, after: list[str]) -> Draft:
        name = spec["name"]
        variables = variables_of(spec, self._step, self._pod, self._sources)
        command, arguments = command_of(spec, variables, self._config)
        container = new_container(name, role, command + arguments, variables)
        container["after"], container["probes"] = after, probes_of(spec, variables)
        if role == "main":
            container["attempts"], container["retry_delay"] = _retries(self._step.template)
        draft = Draft(spec, container, bool(command), self._isolation.view(self._setting, spec))
        if self._project and (own := self._setting.environments.get(name)):
            give_environment(self._setting, draft, self._isolation, self._project, own)
        for path, mount in sorted(self._volumes.mounts_of(spec, variables).items()):
            draft.view.mount(self._isolation.mount_path(draft, path), mount)
        self._give_own_files(draft)
        return draft

    def _give_own_files(self, draft: Draft) -> None:
        container, give = draft.container, self._isolation.give_file
        argv, name = container["argv"], container["name"]
        progress = self._isolation.give_progress_file(draft, self._setting.job)
        if container["env"].get("ARGO_PROGRESS_FILE") == build.PROGRESS_FILE:
            container["env"]["ARGO_PROGRESS_FILE"] = progress
        source = (self._step.template.script or {}).get("source") or ""
        termination = draft.spec.get("terminationMessagePath")
        if termination or any(_TERMINATION_PATH in text for text in (source, *argv)):
            write_file(file := f"{self._folder}/{TERMINATION_FILE.format(name)}", b"", 0o666)
            give(draft, termination or _TERMINATION_PATH, file)
        for index, word in enumerate(argv):
            if len(word) * 4 > _LONGEST_ARGUMENT and len(os.fsencode(word)) > _LONGEST_ARGUMENT:
                write_file(file := f"{self._folder}/{name}.argument-{index}", os.fsencode(word))
                argv[index] = "@" + give(draft, f"/tmp/argo_arg_{index - 1}.txt", file)

    def _give_script(self, drafts: list[Draft]) -> None:
        if not (source := (self._step.template.script or {}).get("source")):
            return
        os.mkdir(folder := f"{self._folder}/staging")
        write_file(f"{folder}/script", source.encode(errors="surrogateescape"), 0o755)
        for draft in drafts:
            seen = self._isolation.give_file(draft, build.SCRIPT_FOLDER, folder)
            argv = draft.container["argv"]
            argv[:] = [f"{seen}/script" if word == build.SCRIPT_FILE else word for word in argv]

    def _stage_inputs(self, drafts: list[Draft]) -> None:
        """As in Argo: into the volume that holds its path, or else as a mount of its own."""
        if not self._step.template.inputs.artifacts:
            return
        from tiphys.artifacts.errors import ArtifactError
        from tiphys.executor.staging import stage_inputs

        main, apart = drafts[0], dict[str, tuple[str, Mount]]()

        def place(artifact: Artifact) -> Path:
            above, name = posixpath.split(self._isolation.mount_path(main, artifact.path))
            path = posixpath.normpath(posixpath.join(main.view.canonical(above), name))
            if not main.view.mount_point_of(path):  # On a volume, a last link is not followed.
                path = main.view.canonical(path)
            if path == "/":
                raise ArtifactError("its path must be below /")
            if at := main.view.mount_point_of(path):
                if main.view.mounts[at].read_only:
                    raise ArtifactError(f"its path is on the read-only volume at {at}")
                return main.view.place(path)
            folder = f"{self._folder}/inputs/{len(apart)}"
            apart[artifact.name] = path, Mount(f"{folder}/{posixpath.basename(path)}")
            return Path(apart[artifact.name][1].source)

        storage = open_storage(self._step.template, self._sources, self._home, self._setting.record)
        try:
            staged = stage_inputs(self._step.template, storage, place)
        except ArtifactError as error:
            raise PortError(f"init: Error (exit code 64): {error}") from error
        for artifact in (each for each in staged if each.name in apart):
            path, mount = apart[artifact.name]
            if artifact.mode is None:
                self._isolation.shelter_input(mount.source)
            for draft in drafts:
                draft.view.mounts[path] = mount
                draft.inputs.append(path)


def open_storage(template: Template, sources: Sources, home: Path, record: Record) -> "Storage":
    from tiphys.artifacts.storage import Storage

    repository, folder = template.archive_location, artifact_folder(home)
    return Storage(sources.secret, repository, folder, record.writer, record.places)


def writer_of(step: Step) -> str:
    """The same for all attempts at one step of one workflow. Another's files are never replaced."""
    return step.workflow.uid + re.sub(r"\(\d+\)", "", step.node_name)


def output_paths(template: Template) -> list[str]:
    paths = [each.value_from.path for each in template.outputs.parameters if each.value_from]
    return [path for path in (*paths, *(each.path for each in template.outputs.artifacts)) if path]


def _retries(template: Template) -> tuple[int, float]:
    """As in Argo, a container set's `retries` counts the first attempt too."""
    strategy = template.container_set and template.container_set.retry_strategy
    if not strategy or strategy.retries is None:
        return 1, 0
    if not str(strategy.retries).isdecimal():
        raise PortError(f"retryStrategy.retries must be a whole number, not '{strategy.retries}'")
    delay = parse_duration(strategy.duration) if strategy.duration else 0
    return max(int(strategy.retries), 1), delay


def _check_order(drafts: list[Draft]) -> None:
    """The supervisor would wait for ever for a container that cannot start."""
    waiting = {draft.container["name"]: set(draft.container["after"]) for draft in drafts}
    ended: set[str] = set()
    while free := {name for name, needs in waiting.items() if name not in ended and needs <= ended}:
        ended |= free
    if stuck := sorted(waiting.keys() - ended):
        raise PortError(f"the dependencies of container '{stuck[0]}' can never be met")
