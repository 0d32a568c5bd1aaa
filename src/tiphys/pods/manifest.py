"""The objects that Kubernetes is asked to create for a step, or to delete artifacts."""

import math
from collections.abc import Mapping, Sequence

import msgspec

from tiphys.base.errors import PortError
from tiphys.expressions.durations import parse_duration
from tiphys.expressions.errors import ExpressionError
from tiphys.pods import needs, record
from tiphys.pods import own_containers as own
from tiphys.pods.artifact_plugins import ArtifactPlugins, plugins_of
from tiphys.pods.build import (
    MAIN,
    apply_patch,
    pauses_for_debugging,
    pod_metadata,
    take_plugin_patches,
)
from tiphys.pods.files import Files
from tiphys.pods.layout import Layout
from tiphys.pods.plan import give_plan
from tiphys.pods.plugins import PluginSidecar
from tiphys.ports.runner import Step, StoredArtifact
from tiphys.spec import keys
from tiphys.spec.config.settings import Config, Image
from tiphys.spec.problems import InvalidInput
from tiphys.spec.selectors import from_object
from tiphys.spec.types.artifact import WorkflowArtifactGC
from tiphys.spec.types.base import KubeObject, Metadata, ObjectMeta
from tiphys.spec.types.workflow_spec import PodGC

COMPONENT = keys.ARGO + "component"
_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_DEFAULT_DELETE_DELAY = "5s"  # Argo's, which gives log collectors a moment.


class Manifest(msgspec.Struct, frozen=True):
    pod: KubeObject
    config_map: KubeObject | None = None  # It must exist first.


def step_manifest(
    step: Step,
    config: Config,
    installation: own.Installation,
    *,
    run: int,
    now: float,
    images: Mapping[str, Image],
    plugins: Sequence[PluginSidecar] = (),
) -> Manifest:
    """Raises UnknownEntrypoint if `images` must first have one more, and otherwise PortError."""
    layout = Layout(step, config, installation, images, plugins)
    spec = layout.spec
    config_map = layout.files.finish(spec)
    if step.deadline is not None and not pauses_for_debugging(layout.mains):
        # The engine stops the step itself. This holds while no controller runs.
        left = max(math.ceil(step.deadline - now), 0) + 1
        spec["activeDeadlineSeconds"] = min(left, spec.get("activeDeadlineSeconds") or left)

    given = pod_metadata(step)
    if needs.is_agent_work(step.template):
        given.labels.setdefault(COMPONENT, "agent")  # Network policies written for Argo select it.
    given.annotations.update(layout.files.annotations)
    described = _record_of(step, layout, config, run)
    return Manifest(held_pod(step, given, spec, described, installation), config_map)


def held_pod(
    step: Step,
    given: Metadata,
    spec: KubeObject,
    described: record.Record,
    installation: own.Installation,
) -> KubeObject:
    """A pod that the controller follows, and keeps until it has stored its result."""
    shown = MAIN if MAIN in described.mains else described.mains[-1]
    labels, annotations = dict(given.labels), {_DEFAULT_CONTAINER: shown} | given.annotations
    # These come last, since a pod that the watch does not see would never end its step.
    labels[record.STATE] = record.HELD
    labels.pop(keys.INSTANCE_ID, None)
    if installation.instance_id:
        labels[keys.INSTANCE_ID] = installation.instance_id
    annotations.pop(record.ENDED, None)
    annotations[record.RECORD] = msgspec.json.encode(described).decode()
    metadata = {
        "name": step.name,
        "labels": labels,
        "annotations": annotations,
        "finalizers": [record.FINALIZER],
        "ownerReferences": record.owned_by(step.workflow),
    }
    return _pod(metadata, spec)


def _pod(metadata: KubeObject, spec: KubeObject) -> KubeObject:
    spec = {name: value for name, value in spec.items() if value != []}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _record_of(step: Step, layout: Layout, config: Config, run: int) -> record.Record:
    container_set = step.template.container_set
    names = tuple(each["name"] for each in layout.mains)
    return record.Record(
        version=record.RECORD_FORMAT,
        run=run,
        mains=names,
        dependencies={
            each.get("name", ""): each["dependencies"]
            for each in (container_set.containers if container_set else ())
            if each.get("dependencies")
        },
        is_set=container_set is not None,
        launched=layout.launched,
        helper=layout.helper,
        executor=layout.is_executor,
        agent=needs.is_agent_work(step.template),
        parameters=[] if layout.is_executor else step.template.outputs.parameters,
        result=step.captures_result and MAIN in names,
        progress=layout.progress,
        collection=collection_of(step.settings.pod_gc, config),
    )


def collection_of(pod_gc: PodGC | None, config: Config) -> record.Collection | None:
    if pod_gc is None or not pod_gc.strategy:
        return None
    delay = pod_gc.delete_delay_duration or config.pod_gc_delete_delay_duration
    try:
        seconds = parse_duration(delay or _DEFAULT_DELETE_DELAY)
        selector = str(from_object(pod_gc.label_selector))
    except (ExpressionError, InvalidInput) as error:
        raise PortError(f"podGC: {error}") from None
    return record.Collection(pod_gc.strategy, selector, max(seconds, 0))


def deletion_manifest(
    name: str,
    workflow: ObjectMeta,
    artifacts: list[StoredArtifact],
    settings: WorkflowArtifactGC,
    pull_secrets: list[KubeObject],
    config: Config,
    installation: own.Installation,
) -> Manifest:
    """The pod that deletes artifacts, with the rights of the account that `settings` names."""
    main = own.executor_container(installation, config) | {"name": MAIN}
    spec: KubeObject = {
        "restartPolicy": "Never",
        "serviceAccountName": settings.service_account_name,
        "imagePullSecrets": pull_secrets,
        "containers": [main],
        "volumes": [],
    }
    files = Files(workflow)
    own.run_executor(main, spec, files, "delete", own.new_task(workflow, delete=artifacts))
    own.confine(main, spec)
    given = settings.pod_metadata or Metadata()
    labels = {keys.WORKFLOW: workflow.name, COMPONENT: "artifact-gc"}
    if installation.instance_id:
        labels[keys.INSTANCE_ID] = installation.instance_id
    give_plan(
        main,
        files,
        containers_in_pod=1,
        outcome_file=own.OUTCOME_FILE,
        namespace=workflow.namespace,
        pod=name,
        labels=labels,
    )
    config_map = files.finish(spec)
    if settings.pod_spec_patch:
        spec = apply_patch(spec, settings.pod_spec_patch)
    plugins = ArtifactPlugins(config, installation, spec, take_plugin_patches(spec, {}))
    used = [name for each in artifacts for name in plugins_of([each.artifact], each.repository)]
    for container in spec["containers"]:
        if container.get("name") == MAIN:
            plugins.serve(container, used)
    plugins.start_first()
    metadata = {
        "name": name,
        "labels": given.labels | labels,
        "annotations": given.annotations,
        "ownerReferences": record.owned_by(workflow),
    }
    return Manifest(_pod(metadata, spec), config_map)
