"""Checks of the templates, CronWorkflows and unfinished workflows that are stored."""

import re
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from tiphys.artifacts.unsupported import why_unsupported
from tiphys.base.errors import NotFound
from tiphys.installation.manifests import Scope
from tiphys.kube.client.apis import CONFIG_MAPS
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.listing import list_pages
from tiphys.kube.store.store import APIS, WORKFLOWS_PER_PAGE
from tiphys.kube.store.stored_form import read_object
from tiphys.migration.checks.findings import placed
from tiphys.pods import needs
from tiphys.pods.placement import is_for_windows
from tiphys.spec import keys
from tiphys.spec.config.settings import Config
from tiphys.spec.problems import WARNING, FieldPath, InvalidInput, Problem, labelled
from tiphys.spec.selectors import within_instance
from tiphys.spec.types.artifact import ArtifactRepository
from tiphys.spec.types.kinds import (
    ClusterWorkflowTemplate,
    ConfigMap,
    CronWorkflow,
    Resource,
    Workflow,
    WorkflowTemplate,
)
from tiphys.spec.types.policy import RetryStrategy
from tiphys.spec.types.template import Template
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.validation.references import spec_of
from tiphys.spec.validation.validate import validate
from tiphys.spec.yaml.decoding import decode
from tiphys.spec.yaml.reading import parse_yaml

_CLOUD_REGISTRY = re.compile(r"[^/]*(\.amazonaws\.com|gcr\.io|\.pkg\.dev|\.azurecr\.io)/")
_MEND = "Change it, or delete the object if it is no longer used."


class StoredObjects:
    def __init__(self, client: KubeClient, scope: Scope, config: Config) -> None:
        self._client, self._scope, self._config = client, scope, config
        self._templates: dict[tuple[str, str], WorkflowSpec] = {}  # By namespace and name.
        self.namespaces: set[str] = set()  # Those that hold any.
        self.count = 0

    async def check(self) -> AsyncIterator[Problem]:
        scope = self._scope
        templates = [each async for each in self._read(WorkflowTemplate)]
        if not scope.managed_namespace:
            templates += [each async for each in self._read(ClusterWorkflowTemplate)]
        for template, _ in templates:
            key = (template.metadata.namespace, template.metadata.name)
            self._templates[key] = spec_of(template) or WorkflowSpec()
        for each in templates:
            for problem in self._check(*each):
                yield problem
        for kind, selector in ((CronWorkflow, ""), (Workflow, f"{keys.COMPLETED}!=true")):
            async for each in self._read(kind, within_instance(selector, scope.instance_id)):
                for problem in self._check(*each):
                    yield problem
        async for problem in self._check_repositories():
            yield problem

    async def _read(
        self, kind: type[Resource], selector: str = ""
    ) -> AsyncIterator[tuple[Resource, str]]:
        where = self._scope.managed_namespace
        pages = list_pages(
            self._client, APIS[kind], where, selector=selector, limit=WORKFLOWS_PER_PAGE
        )
        with suppress(NotFound):  # Argo runs without the CRD of cluster templates.
            async for page in pages:
                for item in page.items or ():
                    yield read_object(bytes(item), kind)

    def _check(self, resource: Resource, why_malformed: str) -> Iterator[Problem]:
        metadata = resource.metadata
        self.count += 1
        self.namespaces |= {metadata.namespace} - {""}
        place = f"{type(resource).__name__} {metadata.namespace}/{metadata.name}".replace(" /", " ")
        if why_malformed:
            yield placed(place, Problem(why_malformed), _MEND)
            return

        def lookup(name: str, is_cluster_wide: bool) -> WorkflowSpec | None:
            return self._templates.get(("" if is_cluster_wide else metadata.namespace, name))

        # One that has begun keeps its copies of templates, which may be gone by now.
        has_begun = isinstance(resource, Workflow) and bool(resource.status.phase)
        is_placed = not has_begun and bool(metadata.namespace)
        spec = self._config.default_spec
        problems = validate(
            resource, lookup if is_placed else None, defaults=spec, submitting=False
        )
        problems = [each for each in problems if each.is_error]
        own = getattr(resource, "spec", None)
        found = differences(own, ("spec",), self._config, spec_of(resource))
        problems += [labelled(each, {"spec": msgspec.to_builtins(own)}) for each in found]
        yield from (placed(place, each, _MEND) for each in problems)

    async def _check_repositories(self) -> AsyncIterator[Problem]:
        where, fields = self._scope.managed_namespace, "metadata.name=artifact-repositories"
        async for page in list_pages(self._client, CONFIG_MAPS, where, fields=fields):
            for stored in (read_object(bytes(item), ConfigMap)[0] for item in page.items or ()):
                place = f"ConfigMap {stored.metadata.namespace}/{stored.metadata.name}"
                for key, text in stored.data.items():
                    try:
                        repository = decode(parse_yaml(text), ArtifactRepository, strict=False)
                        found = list(differences(repository, ("data", key), self._config))
                    except InvalidInput as fault:
                        found = [Problem(str(fault), path=("data", key))]
                    for problem in found:
                        yield placed(place, problem, _MEND)


def differences(
    value: Any, path: FieldPath, config: Config, workflow: WorkflowSpec | None = None
) -> Iterator[Problem]:
    """What is valid, anywhere within the value, but would fail or mean something else."""
    if why := why_unsupported(value):
        yield Problem(
            why, path=path, suggestion="Keep these workflows on Argo, under an instance ID."
        )
    if isinstance(value, RetryStrategy) and value.backoff and value.limit is None:
        message = "Argo ignores `backoff` where there is no `limit`, and Tiphys waits"
        yield Problem(message, WARNING, path, suggestion="Remove `backoff` to retry at once.")
    if isinstance(value, Template):
        yield from _differences_of_template(value, path, config, workflow or WorkflowSpec())
    parts: list[tuple[str | int, Any]] = []
    if isinstance(value, Struct):
        parts += zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True)
    elif isinstance(value, list):
        parts += enumerate(value)
    for key, part in parts:
        yield from differences(part, (*path, key), config, workflow)


def _differences_of_template(
    template: Template, path: FieldPath, config: Config, workflow: WorkflowSpec
) -> Iterator[Problem]:
    def note(message: str, remedy: str) -> Problem:
        return Problem(message, WARNING, path, suggestion=remedy)

    main = template.container or template.script or {}
    has_files = bool(template.outputs.artifacts or needs.file_parameters(template))
    placement = {
        "nodeSelector": template.node_selector or workflow.node_selector,
        "affinity": template.affinity or workflow.affinity,
    }
    if main and is_for_windows(placement):
        logs = workflow.archive_logs or (config.artifact_repository or workflow).archive_logs
        message = (
            "a Windows step can have no artifacts, archived logs, output parameters or used result"
        )
        remedy = "Keep these workflows on Argo, under an instance ID."
        is_refused = has_files or template.inputs.artifacts or logs
        yield (
            Problem(message, path=path, suggestion=remedy) if is_refused else note(message, remedy)
        )
    image = str(main.get("image", ""))
    if not main.get("command") and _CLOUD_REGISTRY.match(image) and image not in config.images:
        yield note(
            f"the entrypoint of {image} is looked up with pull secrets, and not a cloud's identity",
            "Give the container a `command`, or list the image under the setting `images`.",
        )
    if b"argoexec" in msgspec.json.encode([main.get(k) for k in ("command", "args", "source")]):
        yield note("it calls argoexec, which is in no pod of Tiphys", "Remove the call.")
    if template.metadata and any("/kill-cmd-" in key for key in template.metadata.annotations):
        yield note(
            "kill-cmd-* has no effect: the kubelet ends sidecars", "Nothing needs to be done."
        )
    outputs = template.outputs.parameters if template.resource else ()
    if any(each.value_from and each.value_from.jq_filter for each in outputs):
        yield note("jqFilter is read by jq, and not by gojq", "Avoid gojq's own functions.")
