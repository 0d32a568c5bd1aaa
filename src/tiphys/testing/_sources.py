"""From a test's files and Hera objects to the one workflow that it runs."""

import copy
import json
import os
import sys
from collections.abc import Mapping, Sequence
from functools import lru_cache

import msgspec
from msgspec import structs

from tiphys.local.home import find_home
from tiphys.local.project.objects import library_of
from tiphys.operations.admit import admit
from tiphys.operations.requests import SubmitOptions
from tiphys.operations.submit import apply_options, workflow_from
from tiphys.spec.config.settings import Config, is_settings
from tiphys.spec.hera.source import PythonSource, came_along
from tiphys.spec.locations import placed_at
from tiphys.spec.object_names import short_name
from tiphys.spec.problems import did_you_mean, raise_errors
from tiphys.spec.runnable import likeliest_to_run
from tiphys.spec.types.artifact import Artifact, ArtifactLocation
from tiphys.spec.types.kinds import (
    ClusterWorkflowTemplate,
    ConfigMap,
    Resource,
    Secret,
    Workflow,
    WorkflowTemplate,
)
from tiphys.spec.types.template import with_inline
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.validation.references import referenced_templates, spec_of
from tiphys.spec.validation.validate import validate, with_templates_of
from tiphys.spec.yaml.reading import Document, Reading
from tiphys.testing._errors import faulty
from tiphys.testing._project import project_for
from tiphys.testing._values import to_text

_REFERRED_TO = WorkflowTemplate | ClusterWorkflowTemplate | ConfigMap | Secret
_NAMESPACE = "default"


class Sources:
    """Raises InvalidInput or ScenarioError."""

    def __init__(self, given: Sequence[object]) -> None:
        if not given:
            raise faulty("give at least one file or Hera object", "files")
        reading = _CachedReading()
        for source in given:
            _read(reading, source)
        self.documents = reading.checked("what the test was given")
        for document in self.documents:
            if isinstance(document.source, PythonSource):
                admit(document.resource)
        self._own = list(self.documents)
        self.project = project_for([each.source for each in self.documents])
        if self.project and self.project.settings.files:
            self._add_library(library_of(self.project, find_home(), _tell))

    def _add_library(self, library: list[Document]) -> None:
        """Only the templates that are referred to, since each counts in the coverage."""
        own = {_key_of(each.resource) for each in self.documents}
        spare = {_key_of(each.resource): each for each in library}
        added = [key for key in spare if key[0] in (ConfigMap, Secret) and key not in own]
        specs = self.specs
        for spec in specs:  # It grows.
            for name, is_cluster in sorted(referenced_templates(spec)):
                key = (ClusterWorkflowTemplate if is_cluster else WorkflowTemplate, name)
                if key in spare and key not in own and key not in added:
                    added.append(key)
                    specs += filter(None, [spec_of(spare[key].resource)])
        for resource in (spare[key].resource for key in added):
            admit(resource)
            resource.metadata.namespace = ""
        self.documents[:0] = [spare[key] for key in added]

    @property
    def specs(self) -> list[WorkflowSpec]:
        return [spec for each in self.documents if (spec := spec_of(each.resource))]

    def stored_with(self, chosen: Document) -> list[Resource]:
        """The templates, ConfigMaps and Secrets. Of two with one name, the later counts.

        One that names no namespace is in the workflow's. A workflow that names none may be
        submitted to any, so it finds them all.
        """
        written = chosen.resource.metadata.namespace
        own = written or _NAMESPACE
        placed: dict[tuple[type[Resource], str, str], Resource] = {}
        for each in (document.resource for document in self.documents):
            if not (isinstance(each, _REFERRED_TO) and each.metadata.name):
                continue
            named = each.metadata.namespace or own
            for namespace in (named,) if written else (named, own):
                metadata = structs.replace(each.metadata, namespace=namespace)
                key = type(each), namespace if each.namespaced else "", metadata.name
                placed[key] = structs.replace(each, metadata=metadata)
        return list(placed.values())

    def config(self) -> Config:
        resources = (each.resource for each in reversed(self.documents))
        if not (settings := next(filter(is_settings, resources), None)):
            return Config()
        from tiphys.spec.config.reading import read_config

        return read_config(settings)

    def choose(self, name: str) -> Document:
        runnable = [each for each in self._own if spec_of(each.resource)]
        if name:
            candidates = [each for each in runnable if name in _names_of(each)]
        else:
            candidates = [each for each in runnable if not came_along(each.source)]
        if len(found := likeliest_to_run(candidates)) == 1:
            return found[0]
        if found:
            names = ", ".join(_names_of(each)[0] for each in found)
            raise faulty(f"say with `workflow` which of these to run: {names}", "workflow")
        hint = did_you_mean(name, [_names_of(each)[0] for each in runnable])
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
        admit(workflow, source.metadata.namespace or _NAMESPACE)
        metadata = workflow.metadata
        metadata.name = metadata.name or f"{metadata.generate_name}test"
        return workflow

    def pass_artifacts(self, workflow: Workflow, given: Mapping[str, ArtifactLocation]) -> None:
        """Make them arguments of the workflow, which is how its entrypoint gets inputs."""
        if not given:
            return
        declared = {each.name for spec in self.specs for each in spec.arguments.artifacts}
        for template in with_inline([each for spec in self.specs for each in spec.templates]):
            declared.update(each.name for each in template.inputs.artifacts)
        for name in given.keys() - declared:
            hint = did_you_mean(str(name), declared)
            raise faulty(f"nothing takes the artifact '{name}'. {hint}", "artifacts", name)
        arguments = workflow.spec.arguments
        own = {each.name: each for each in arguments.artifacts}
        own |= {
            name: placed_at(own.get(name, Artifact(name=name)), at) for name, at in given.items()
        }
        arguments = structs.replace(arguments, artifacts=list(own.values()))
        workflow.spec = structs.replace(workflow.spec, arguments=arguments)

    def refuse_invalid(self, chosen: Document, workflow: Workflow, config: Config) -> None:
        """Say with files and lines what the engine has found wrong."""
        defaults = config.default_spec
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


class _CachedReading(Reading):
    """The tests of a suite read the same few files. Nothing alters what was read."""

    def add_text(self, text: str, name: str) -> None:
        read = _parsed(text, name)
        self.documents += [structs.replace(d, problems=[*d.problems]) for d in read.documents]
        self.problems += read.problems


@lru_cache(maxsize=64)
def _parsed(text: str, name: str) -> Reading:
    reading = Reading()
    reading.add_text(text, name)
    for document in reading.documents:
        admit(document.resource)
    return reading


def _read(reading: Reading, source: object) -> None:
    if isinstance(source, str) and "\n" in source:
        reading.add_text(source, "<text>")
    elif isinstance(source, str | os.PathLike):
        reading.add_path(os.fspath(source))
    elif callable(to_dict := getattr(source, "to_dict", None)):  # Hera's objects have it.
        reading.add_text(json.dumps(to_dict(), indent=1, default=str), "<object>")
    elif isinstance(source, Mapping):
        reading.add_text(json.dumps(dict(source), indent=1, default=str), "<mapping>")
    else:
        raise faulty(f"expected a path, YAML, a mapping or a Hera object, not {source!r}", "files")


def _tell(warning: str) -> None:
    print(warning, file=sys.stderr)


def _key_of(resource: Resource) -> tuple[type[Resource], str]:
    return type(resource), resource.metadata.name


def _names_of(document: Document) -> tuple[str, str]:
    return short_name(document.resource.metadata), document.resource.metadata.generate_name
