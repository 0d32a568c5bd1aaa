"""Telling an author, before anything starts, all that a run lacks on this machine."""

import textwrap
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from tiphys.app.files.documents import Files
from tiphys.app.local.machine import MachineBackend
from tiphys.app.project.needs import Need, Needs
from tiphys.app.project.reachable import ReachableSteps
from tiphys.base.error_codes import ErrorCode
from tiphys.base.errors import NotFound, TiphysError
from tiphys.engine.errors import SpecError
from tiphys.engine.workflow.joining import REPOSITORIES, read_repository, repository_key
from tiphys.local.runner.kubelet.sources import Sources
from tiphys.ports.given import Reader
from tiphys.service.templates import templates_for
from tiphys.spec.config.settings import Config
from tiphys.spec.problems import printable
from tiphys.spec.project.types import FILE_NAME, PROJECT_FORMAT, Project
from tiphys.spec.types.artifact import ArtifactRepository, ArtifactRepositoryRef
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import ConfigMap, Resource
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.validation.references import spec_of


class Missing(TiphysError):
    code = ErrorCode.MISSING_STAND_IN


async def needs_of(
    machine: MachineBackend, files: Files, runnable: Sequence[Resource], project: Project | None
) -> list[Need]:
    reader, needs = files.reader(machine), []
    for resource in runnable:
        namespace, sources = resource.metadata.namespace or machine.namespace, Sources()
        config = await reader.config_for(machine, ObjectMeta(namespace=namespace))
        spec = spec_of(resource)
        assert spec
        lookup = await templates_for(resource, namespace, reader.get)
        reachable = ReachableSteps(spec, lookup, config.default_spec)
        repository = await _repository(reachable.settings, reader, namespace, config)
        for need in Needs(reachable, project or Project(), config, machine.runner_name).all(
            repository
        ):
            if need.use:
                await sources.read(reader, namespace, [(need.use.kind, need.use.name)])
            if not (need.use and sources.serves(need.use)):
                needs.append(need)
    return needs


async def _repository(
    spec: WorkflowSpec, reader: Reader, namespace: str, config: Config
) -> ArtifactRepository | None:
    reference = spec.artifact_repository_ref or ArtifactRepositoryRef()
    with suppress(NotFound, SpecError):
        found = await reader.get(ConfigMap, namespace, reference.config_map or REPOSITORIES)
        if (key := repository_key(found, reference)) is not None:
            return read_repository(found, key)
    return config.artifact_repository


async def check_needs(
    machine: MachineBackend,
    files: Files,
    workflows: Sequence[Resource],
    project: Project | None,
    *,
    is_allowed: bool,
) -> None:
    """Raises Missing if a workflow cannot succeed. What only may be needed gets a warning."""
    needs = [each for each in await needs_of(machine, files, workflows, project) if each.sentence]
    if not needs:
        return
    has_file = bool(project and project.file)
    lines = [f"  {printable(each)}" for each in dict.fromkeys(need.sentence for need in needs)]
    if entries := lines_for(needs):
        where = (
            f"Add these lines to {FILE_NAME}"
            if has_file
            else f"`tiphys init` writes this {FILE_NAME}"
        )
        entries = entries if has_file else f"version: {PROJECT_FORMAT}\n{entries}"
        lines += ["", f"{where}:", "", textwrap.indent(entries, "  ").rstrip()]
    if is_allowed or not any(each.is_certain for each in needs):
        files.tell("\n".join(["warning: some steps may need what this machine lacks.", *lines, ""]))
        return
    lines += ["", "Nothing has started. To run as far as possible, add --allow-missing."]
    raise Missing("\n".join(["the run needs what this machine lacks.", *lines]))


def lines_for(needs: Iterable[Need], notes: dict[str, str] | None = None) -> str:
    """The entries, as YAML. A guess is a comment. `notes` go above their sections."""
    from tiphys.spec.yaml.writing import to_yaml

    sections: dict[str, dict[tuple[bool, str], Any]] = {}
    for need in needs:
        if need.section:
            entries = sections.setdefault(need.section, {})
            known = entries.get(key := (need.is_guess, need.name))
            entries[key] = known | need.entry if isinstance(known, dict) else need.entry
    text = ""
    for section, entries in sections.items():
        text += f"\n{textwrap.indent(notes[section], '# ')}\n" if notes else ""
        text += f"{'# ' if all(is_guess for is_guess, _ in entries) else ''}{section}:\n"
        for (is_guess, name), entry in entries.items():
            if not (is_guess and (False, name) in entries):
                text += textwrap.indent(to_yaml({name: entry}), "#   " if is_guess else "  ")
    return text
