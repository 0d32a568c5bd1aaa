"""The pod spec that the user asked for, before any runner adds its own means.

Results share their nested objects with the template. The spec, its containers and its lists of
containers and volumes are new and may be changed in place; replace anything deeper.
"""

from msgspec import Struct

from tiphys.base.errors import InvalidStep
from tiphys.pods.placement import avoiding_hosts, pod_fields
from tiphys.ports.runner import Step
from tiphys.spec import keys
from tiphys.spec.config.settings import Config
from tiphys.spec.locations import PLUGIN_CONTAINER
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.base import KubeObject, Metadata
from tiphys.spec.types.template import Template

# Argo's container names, which users' patches and log commands rely on.
MAIN = "main"
INIT = "init"
WAIT = "wait"
_SUPERVISOR = "supervisor"  # What `wait` is called under `initlessPod`.
# And its volumes, which a patch may mount without declaring them.
RUN_VOLUME = "var-run-argo"
SCRATCH_VOLUME = "tmp-dir-argo"
_ARGOS_VOLUMES = [{"name": name, "emptyDir": {}} for name in (RUN_VOLUME, SCRATCH_VOLUME)]
# Argo runs an artifact plugin twice, for inputs and for outputs. A patch may name either, or ours.
_PLUGIN_CONTAINERS = (
    ("initContainers", "init-artifact-"),
    ("initContainers", PLUGIN_CONTAINER),
    ("containers", PLUGIN_CONTAINER),
)

RUN_FOLDER = "/var/run/argo"
PROGRESS_FILE = f"{RUN_FOLDER}/progress"
SCRIPT_FOLDER = "/argo/staging"
SCRIPT_FILE = f"{SCRIPT_FOLDER}/script"


_NO_DEADLINE = "0001-01-01T00:00:00Z"  # Go's zero time.
_NOT_KUBERNETES_FIELDS = ("source", "dependencies", "mirrorVolumeMounts")


class Draft(Struct, frozen=True):
    """A pod spec, and apart from it what the patches made of our own two containers."""

    spec: KubeObject
    init: KubeObject
    wait: KubeObject
    plugins: dict[str, KubeObject] = {}  # Patches of artifact plugins, by their names.


def build_pod_spec(step: Step, config: Config) -> KubeObject:
    """The user's containers and volumes with Argo's variables, after both `podSpecPatch`es.

    A script's container has SCRIPT_FILE as its last argument. Putting the source there, and input
    artifacts at their paths, is the runner's work. `activeDeadlineSeconds` is the template's own.
    Raises InvalidStep if the step can never start.
    """
    return draft_pod(step, config, {}).spec


def draft_pod(step: Step, config: Config, executor: KubeObject) -> Draft:
    """As `build_pod_spec`. `executor` is what our own containers start from."""
    template = step.template
    mains = _main_containers(template, config, executor)
    main = next((container for container in mains if container["name"] == MAIN), None)
    spec = pod_fields(step)
    spec["containers"] = mains + [_companion(each, main) for each in template.sidecars]
    spec["initContainers"] = [_companion(each, main) for each in template.init_containers]
    spec["volumes"] = list(template.volumes)
    if template.active_deadline_seconds is not None and not pauses_for_debugging(mains):
        spec["activeDeadlineSeconds"] = _seconds(template.active_deadline_seconds)
    _add_used_volumes(spec, step.settings.volumes)
    variables = _variables(step)
    for container in all_containers(spec):
        own_name = {"name": "ARGO_CONTAINER_NAME", "value": container.get("name", "")}
        container["env"] = [*(container.get("env") or ()), own_name, *variables]

    draft = Draft(spec, executor | {"name": INIT}, executor | {"name": WAIT})
    if patches := [
        text for text in (step.settings.pod_spec_patch, template.pod_spec_patch) if text
    ]:
        is_initless = (config.initless_pod or {}).get("enabled")
        draft = _patched(draft, patches, _SUPERVISOR if is_initless else WAIT)
        _add_used_volumes(draft.spec, step.settings.volumes + _ARGOS_VOLUMES)
        _require_volumes(draft.spec)
        draft = Draft(draft.spec, draft.init, draft.wait, take_plugin_patches(draft.spec, spec))
    spec = draft.spec
    _require_volumes(spec)
    if step.avoid_hosts:
        label = config.retry_host_name_label_key
        spec["affinity"] = avoiding_hosts(spec.get("affinity"), step.avoid_hosts, label)
    return draft


def main_names(template: Template) -> list[str]:
    """The containers that decide the step's outcome."""
    if template.container_set is None:
        return [MAIN]
    return [container.get("name") or MAIN for container in template.container_set.containers]


def mirroring_names(template: Template) -> set[str]:
    """The containers that also see whatever a runner mounts into `main`."""
    companions = template.init_containers + template.sidecars
    return {each.get("name", "") for each in companions if each.get("mirrorVolumeMounts")}


def all_containers(spec: KubeObject) -> list[KubeObject]:
    return [*spec["initContainers"], *spec["containers"]]


def pauses_for_debugging(containers: list[KubeObject]) -> bool:
    return any(
        variable.get("name") in ("ARGO_DEBUG_PAUSE_BEFORE", "ARGO_DEBUG_PAUSE_AFTER")
        for container in containers
        for variable in container.get("env") or ()
    )


def apply_patch(spec: KubeObject, text: str) -> KubeObject:
    """The spec after a `podSpecPatch`, which is YAML or JSON."""
    from tiphys.spec.problems import InvalidInput, raise_errors
    from tiphys.spec.strategic_merge import merge_patch
    from tiphys.spec.yaml.conforming import Conformer
    from tiphys.spec.yaml.reading import parse_yaml
    from tiphys.spec.yaml.shapes import kube_shape

    try:
        patch = parse_yaml(text)
        if patch is None:
            return spec
        if not isinstance(patch, dict):
            raise InvalidInput("it must be a mapping of a pod spec's fields")
        checker = Conformer(unknown=None)  # Argo passes over unknown fields, as Kubernetes does.
        checker.conform(patch, kube_shape("PodSpec"))
        raise_errors(checker.problems)
        return merge_patch(spec, patch)
    except InvalidInput as error:
        raise InvalidStep(f"Error applying PodSpecPatch: {error}") from None


def _main_containers(template: Template, config: Config, executor: KubeObject) -> list[KubeObject]:
    if template.container_set is not None:
        shared = template.container_set.volume_mounts
        containers = [
            _with_mounts(_plain(each) | {"name": each.get("name") or MAIN}, shared)
            for each in template.container_set.containers
        ]
    elif template.script is not None:
        containers = [_plain(template.script) | {"name": MAIN}]
        if template.script.get("source"):
            containers[0]["args"] = [*(template.script.get("args") or ()), SCRIPT_FILE]
    else:
        given = executor if template.container is None else template.container
        containers = [given | {"name": MAIN}]
    if not config.main_container:
        return containers
    from tiphys.spec.strategic_merge import merge_patch

    return [dict(merge_patch(config.main_container, each)) for each in containers]


def _plain(container: KubeObject) -> KubeObject:
    return {name: value for name, value in container.items() if name not in _NOT_KUBERNETES_FIELDS}


def _with_mounts(container: KubeObject, mounts: list[KubeObject]) -> KubeObject:
    """Add mounts at the paths where the container has none of its own."""
    own = container.get("volumeMounts") or []
    taken = {mount.get("mountPath") for mount in own}
    if more := [mount for mount in mounts if mount.get("mountPath") not in taken]:
        container["volumeMounts"] = own + more
    return container


def _companion(container: KubeObject, main: KubeObject | None) -> KubeObject:
    mirrored = main.get("volumeMounts") if main and container.get("mirrorVolumeMounts") else None
    return _with_mounts(_plain(container), mirrored or [])


def _seconds(value: int | str) -> int:
    try:
        return int(value)
    except ValueError:
        raise InvalidStep(f"activeDeadlineSeconds must be a whole number, not '{value}'") from None


def _variables(step: Step) -> list[KubeObject]:
    deadline = _NO_DEADLINE if step.deadline is None else to_timestamp(step.deadline)
    return [
        {"name": "ARGO_NODE_ID", "value": step.node_id},
        {"name": "ARGO_INCLUDE_SCRIPT_OUTPUT", "value": str(step.captures_result).lower()},
        {"name": "ARGO_DEADLINE", "value": deadline},
        {"name": "ARGO_WORKFLOW_NAME", "value": step.workflow.name},
        {"name": "ARGO_PROGRESS_FILE", "value": PROGRESS_FILE},
    ]


def _missing_volumes(spec: KubeObject) -> list[str]:
    present = {volume.get("name") for volume in spec["volumes"]}
    used = (
        use.get("name", "")
        for container in all_containers(spec)
        for field in ("volumeMounts", "volumeDevices")
        for use in container.get(field) or ()
    )
    return [name for name in dict.fromkeys(used) if name not in present]


def _add_used_volumes(spec: KubeObject, offered: list[KubeObject]) -> None:
    """A pod gets only those of the workflow's volumes that it mounts."""
    for name in _missing_volumes(spec):
        if volume := next((each for each in offered if each.get("name") == name), None):
            spec["volumes"].append(volume)


def _require_volumes(spec: KubeObject) -> None:
    if missing := _missing_volumes(spec):
        raise InvalidStep(f"volume '{missing[0]}' not found in workflow spec")


def _patched(draft: Draft, patches: list[str], wait_name: str) -> Draft:
    """Patch the pod as Argo lays it out, so that a patch of `wait` adds no container."""
    spec = draft.spec | {
        "initContainers": [draft.init, *draft.spec["initContainers"]],
        "containers": [draft.wait | {"name": wait_name}, *draft.spec["containers"]],
    }
    for text in patches:
        spec = apply_patch(spec, text)
    spec = spec | {"volumes": list(spec.get("volumes") or ())}
    init = _take(spec, "initContainers", INIT) or draft.init
    wait = _take(spec, "containers", wait_name) or draft.wait
    return Draft(spec, init, wait | {"name": WAIT})


def take_plugin_patches(spec: KubeObject, unpatched: KubeObject) -> dict[str, KubeObject]:
    """Remove what patches say of artifact plugins' containers, which a pod may not need."""
    from tiphys.spec.strategic_merge import merge_patch

    patches: dict[str, KubeObject] = {}
    for field, prefix in _PLUGIN_CONTAINERS:
        written = {each.get("name") for each in unpatched.get(field) or ()}
        for each in spec.get(field) or ():
            name = each.get("name", "")
            is_users = name in written or (prefix != PLUGIN_CONTAINER and "image" in each)
            if name.startswith(prefix) and not is_users:
                plugin = name.removeprefix(prefix)
                patches[plugin] = merge_patch(patches.get(plugin, {}), each)
                _take(spec, field, name)
    return patches


def _take(spec: KubeObject, field: str, name: str) -> KubeObject | None:
    containers = [dict(container) for container in spec.get(field) or ()]
    spec[field] = [each for each in containers if each.get("name") != name]
    return next((each for each in containers if each.get("name") == name), None)


def pod_metadata(step: Step) -> Metadata:
    """Argo's labels and annotations, with those of the workflow and the template."""
    labels = {keys.WORKFLOW: step.workflow.name, keys.COMPLETED: "false"}
    annotations: dict[str, str] = {}
    if step.is_exit_handler:
        labels[keys.ON_EXIT] = "true"
    for given in filter(None, (step.settings.pod_metadata, step.template.metadata)):
        labels |= given.labels
        annotations |= given.annotations
    annotations |= {keys.NODE_ID: step.node_id, keys.NODE_NAME: step.node_name}
    return Metadata(labels, annotations)
