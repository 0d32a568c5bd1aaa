"""What a workflow is to run: its joined spec, its metadata, its repository and its claims."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import chain

from msgspec import structs

from tiphys.engine.effects import ReadConfigMap, ReadTemplate
from tiphys.engine.errors import SpecError
from tiphys.engine.state import RunState
from tiphys.engine.values.globals import add_metadata
from tiphys.expressions.tag_scope import Scope
from tiphys.expressions.tags import evaluate
from tiphys.spec import keys
from tiphys.spec.fingerprint import differs_from
from tiphys.spec.merge import join_specs
from tiphys.spec.problems import InvalidInput
from tiphys.spec.types.artifact import ArtifactRepository, ArtifactRepositoryRef
from tiphys.spec.types.base import KubeObject
from tiphys.spec.types.kinds import ConfigMap, Workflow
from tiphys.spec.types.status import ArtifactRepositoryStatus
from tiphys.spec.types.workflow_spec import WorkflowMetadata, WorkflowSpec

_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?)?")
REPOSITORIES = "artifact-repositories"
DEFAULT_REPOSITORY = keys.ARGO + "default-artifact-repository"


class InvalidSpec(SpecError):
    """The workflow Failed, where any other fault in setting it up is an Error."""


def joined_spec(state: RunState, *, is_beginning: bool) -> WorkflowSpec:
    """The workflow's spec over its template's and the defaults, as those were when it began."""
    workflow, own = state.workflow, state.workflow.spec
    reference = own.workflow_template_ref
    stored = workflow.status.stored_workflow_template_spec
    defaults = state.config.default_spec
    if stored is not None and (reference is not None or not is_beginning):
        joined = join_specs(own, stored, None)
    elif reference is not None:
        joined = join_specs(own, _referenced_spec(state), defaults)
    else:
        joined = join_specs(own, None, defaults if is_beginning else None)
    return structs.replace(joined, suspend=own.suspend, shutdown=own.shutdown or joined.shutdown)


def check(state: RunState) -> None:
    from tiphys.spec.validation.validate import validate

    defaults = state.config.default_spec
    problems = validate(
        state.workflow,
        lambda name, cluster_scope: state.need(ReadTemplate(name, cluster_scope)),
        defaults=defaults,
    )
    if errors := [problem.describe() for problem in problems if problem.is_error]:
        more = f" (and {len(errors) - 5} more)" if len(errors) > 5 else ""
        raise InvalidSpec(f"invalid spec: {'; '.join(errors[:5])}{more}")


def refuse_own_keys(*named: Iterable[str]) -> None:
    """Lint cannot see a key that a tag makes."""
    for key in filter(keys.is_own, chain(*named)):
        raise InvalidSpec(f"invalid spec: workflowMetadata: {keys.describe_reserved(key)}")


def apply_metadata(workflow: Workflow, wanted: WorkflowMetadata, scope: Scope) -> None:
    metadata = workflow.metadata
    metadata.annotations.update(wanted.annotations)
    for name, value in wanted.labels.items():
        metadata.labels[name] = _label_value(name, value)
    add_metadata(scope, metadata)
    for name, source in wanted.labels_from.items():
        metadata.labels[name] = _label_value(name, evaluate(source.expression, scope))
    add_metadata(scope, metadata)


def find_repository(
    state: RunState, reference: ArtifactRepositoryRef | None
) -> ArtifactRepositoryStatus:
    own_namespace = state.workflow.metadata.namespace
    name = (reference and reference.config_map) or REPOSITORIES
    for namespace in (own_namespace, None) if reference else (own_namespace,):
        found: ConfigMap | None = state.need(ReadConfigMap(namespace, name))
        if found is None:
            continue
        if (key := repository_key(found, reference)) is not None:
            repository = read_repository(found, key)
            return ArtifactRepositoryStatus(name, key, found.metadata.namespace, False, repository)
    if reference is not None:
        wanted = f"the key '{reference.key}'" if reference.key else "a default key"
        raise SpecError(f"failed to resolve artifact repository: no ConfigMap {name} has {wanted}")
    return ArtifactRepositoryStatus(
        default=True, artifact_repository=state.config.artifact_repository
    )


def claims_for(workflow: Workflow, spec: WorkflowSpec) -> tuple[list[KubeObject], list[KubeObject]]:
    """The manifests of the workflow's volume claims, and the volumes that mount them."""
    claims, volumes = [], []
    for position, template in enumerate(spec.volume_claim_templates):
        metadata = template.get("metadata") or {}
        if not metadata.get("name"):
            raise SpecError(f"volumeClaimTemplates[{position}].metadata.name is required")
        name = f"{workflow.metadata.name}-{metadata['name']}"
        labels = (metadata.get("labels") or {}) | {keys.WORKFLOW: workflow.metadata.name}
        claims.append(template | {"metadata": metadata | {"name": name, "labels": labels}})
        volumes.append({"name": metadata["name"], "persistentVolumeClaim": {"claimName": name}})
    return claims, volumes


def _referenced_spec(state: RunState) -> WorkflowSpec:
    reference = state.workflow.spec.workflow_template_ref
    assert reference is not None
    spec: WorkflowSpec | None = state.need(ReadTemplate(reference.name, reference.cluster_scope))
    if spec is None:
        kind = "clusterworkflowtemplates" if reference.cluster_scope else "workflowtemplates"
        raise SpecError(f'{kind}.argoproj.io "{reference.name}" not found')
    seen = state.workflow.metadata.annotations.get(keys.SEEN_TEMPLATE, "")
    if state.number == 1 and differs_from(spec, seen):  # Whoever retries it means the new one.
        raise InvalidSpec(
            f"the template {reference.name} was changed after this workflow was submitted from its "
            "form, so no step was run. Look at it, and submit it again."
        )
    return spec


def _label_value(name: str, value: object) -> str:
    if not isinstance(value, str) or not _LABEL_VALUE.fullmatch(value):
        raise SpecError(
            f"invalid label value {value!r} for label '{name}': it must be text of at most 63 "
            "letters, digits, '-', '_' or '.', that begins and ends with a letter or digit"
        )
    return value


def repository_key(config_map: ConfigMap, reference: ArtifactRepositoryRef | None) -> str | None:
    """The entry that the reference names, or else the default one, if the ConfigMap has it."""
    key = (reference and reference.key) or config_map.metadata.annotations.get(DEFAULT_REPOSITORY)
    return key if key in config_map.data else None


def read_repository(config_map: ConfigMap, key: str) -> ArtifactRepository:
    from tiphys.spec.yaml.reading import decode, parse_yaml

    try:
        written = parse_yaml(config_map.data[key], f"{config_map.metadata.name}/{key}")
        return decode(written or {}, ArtifactRepository)
    except InvalidInput as error:
        raise SpecError(f"failed to resolve artifact repository: {error}") from None
