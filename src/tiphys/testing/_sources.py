"""From a test's files and Hera objects to the one workflow that it runs."""

import copy
import json
import os
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

import msgspec
from msgspec import structs

from tiphys.engine.operations.requests import SubmitOptions
from tiphys.engine.operations.submit import apply_options, workflow_from
from tiphys.spec.config import CONFIG_MAP_NAME, Config
from tiphys.spec.kinds import (
    ClusterWorkflowTemplate,
    ConfigMap,
    CronWorkflow,
    Resource,
    Workflow,
    WorkflowTemplate,
)
from tiphys.spec.problems import did_you_mean, raise_errors
from tiphys.spec.reading import Document, Reading
from tiphys.spec.status import ArtifactRepositoryStatus
from tiphys.spec.times import to_timestamp
from tiphys.spec.validation.references import spec_of
from tiphys.spec.validation.validate import validate, with_templates_of
from tiphys.spec.workflow_spec import WorkflowSpec
from tiphys.testing._errors import faulty
from tiphys.testing._values import to_text

R = TypeVar("R", bound=Resource)

# What to run when a test does not say: the first kind of which there is any.
_RUNNABLE = (Workflow, CronWorkflow, WorkflowTemplate | ClusterWorkflowTemplate)
_UID = "00000000-0000-4000-8000-000000000000"


class Sources:
    """Raises InvalidInput or ScenarioError. Namespaces are not told apart."""

    def __init__(self, given: Sequence[object]) -> None:
        if not given:
            raise faulty("give at least one file or Hera object", "files")
        reading = _Remembering()
        for source in given:
            _read(reading, source)
        self.documents = reading.checked("what the test was given")
        self._named: dict[tuple[type[Resource], str], Resource] = {
            (type(each.resource), each.resource.metadata.name): each.resource
            for each in self.documents
        }

    @property
    def specs(self) -> list[WorkflowSpec]:
        return [spec for each in self.documents if (spec := spec_of(each.resource))]

    def find(self, kind: type[R], name: str) -> R | None:
        found = self._named.get((kind, name))
        return found if isinstance(found, kind) else None

    def template(self, name: str, is_cluster_wide: bool) -> WorkflowSpec | None:
        found = self.find(ClusterWorkflowTemplate if is_cluster_wide else WorkflowTemplate, name)
        return spec_of(found) if found else None

    def config(self) -> Config:
        if (settings := self.find(ConfigMap, CONFIG_MAP_NAME)) is None:
            return Config()
        from tiphys.spec.settings import read_config

        return read_config(settings)

    def choose(self, name: str) -> Document:
        runnable = [each for each in self.documents if spec_of(each.resource)]
        candidates = [each for each in runnable if not name or name in _names_of(each.resource)]
        for kind in _RUNNABLE:
            found = [each for each in candidates if isinstance(each.resource, kind)]
            # A library of templates has no entrypoint.
            whole = [each for each in found if (s := spec_of(each.resource)) and s.entrypoint]
            if len(found) == 1 or (len(whole) == 1 and kind is not Workflow):
                return (whole or found)[0]
            if found:
                names = ", ".join(_names_of(each.resource)[0] for each in found)
                raise faulty(f"say with `workflow` which of these to run: {names}", "workflow")
        hint = did_you_mean(name, [_names_of(each.resource)[0] for each in runnable])
        raise faulty(f"there is no workflow{name and ' named ' + name} to run. {hint}", "workflow")

    def submit(
        self, chosen: Document, parameters: Mapping[str, object], entrypoint: str, now: float
    ) -> Workflow:
        self._refuse_unused(parameters)
        options = SubmitOptions(
            entrypoint=entrypoint,
            parameters=[f"{name}={to_text(value)}" for name, value in parameters.items()],
        )
        if isinstance(source := chosen.resource, Workflow):
            workflow = Workflow(metadata=copy.deepcopy(source.metadata), spec=source.spec)
            apply_options(workflow, options)
        else:
            workflow = workflow_from(source, options, now)
        metadata = workflow.metadata
        metadata.name = metadata.name or f"{metadata.generate_name}test"
        metadata.namespace = source.metadata.namespace or "default"
        metadata.uid, metadata.creation_timestamp = _UID, to_timestamp(now)
        # A test never writes to the repository that production uses.
        workflow.status.artifact_repository_ref = ArtifactRepositoryStatus(default=True)
        return workflow

    def refuse_invalid(self, chosen: Document, workflow: Workflow, config: Config) -> None:
        """Say with files and lines what the engine has found wrong."""
        defaults = config.workflow_defaults.spec if config.workflow_defaults else None
        lookup = with_templates_of(self.documents, "", lambda name, is_cluster_wide: None)
        if isinstance(chosen.resource, Workflow):
            raise_errors(chosen.place(validate(workflow, lookup, defaults=defaults)))
        raise_errors(chosen.place(validate(chosen.resource, lookup, defaults=defaults)))

    def _refuse_unused(self, parameters: Mapping[str, object]) -> None:
        declared = {each.name for spec in self.specs for each in spec.arguments.parameters}
        for spec in self.specs:  # The entrypoint takes its inputs from the workflow's arguments.
            declared.update(p.name for each in spec.templates for p in each.inputs.parameters)
        for name in parameters:
            if name not in declared:
                written = msgspec.json.encode(self.specs).decode()
                if f"parameters.{name}" not in written and f"['{name}']" not in written:
                    hint = did_you_mean(str(name), declared)
                    raise faulty(f"nothing uses the parameter '{name}'. {hint}", "parameters", name)


class _Remembering(Reading):
    """The tests of a suite read the same few files. Nothing alters what was read."""

    def add_text(self, text: str, name: str) -> None:
        read = _parsed(text, name)
        self.documents += [structs.replace(d, problems=[*d.problems]) for d in read.documents]
        self.problems += read.problems


@lru_cache(maxsize=64)
def _parsed(text: str, name: str) -> Reading:
    reading = Reading()
    reading.add_text(text, name)
    return reading


def _read(reading: Reading, source: object) -> None:
    if isinstance(source, str) and "\n" in source:
        reading.add_text(source, "<text>")
    elif isinstance(source, str | os.PathLike):
        reading.add_path(os.fspath(source))
    elif callable(to_dict := getattr(source, "to_dict", None)):  # Hera's objects have it.
        reading.add_text(json.dumps(to_dict(), indent=1, default=str), "<object>")
    elif isinstance(source, Mapping):
        reading.add_text(json.dumps(dict(source), indent=1, default=str), "<object>")
    else:
        raise faulty(f"expected a path, YAML, a mapping or a Hera object, not {source!r}", "files")


def _names_of(resource: Resource) -> tuple[str, ...]:
    metadata = resource.metadata
    return metadata.name or metadata.generate_name.rstrip("-"), metadata.generate_name
