"""What a workflow asks for that cannot apply on one machine, so that it is said and not ignored."""

from collections.abc import Iterator

from tiphys.spec.project.matching import folder_for
from tiphys.spec.project.types import Project
from tiphys.spec.types.base import KubeObject
from tiphys.spec.types.template import Template, with_inline
from tiphys.spec.types.workflow_spec import WorkflowSpec

_NO_SCHEDULER = "there is no scheduler"
_NO_ACCOUNTS = "steps get no Kubernetes credentials"
_HOST_NETWORK = "steps share this machine's network"
_NO_LIMITS = "they decide when a step may start, but do not confine it"
_OWN_USER = "steps run with your own rights"

# Fields of a workflow's spec or of a template, by why they have no effect.
_POD_FIELDS = {
    "node_selector": _NO_SCHEDULER,
    "affinity": _NO_SCHEDULER,
    "tolerations": _NO_SCHEDULER,
    "scheduler_name": _NO_SCHEDULER,
    "priority_class_name": _NO_SCHEDULER,
    "pod_priority_class_name": _NO_SCHEDULER,
    "pod_disruption_budget": _NO_SCHEDULER,
    "pod_resources": _NO_SCHEDULER,
    "resource_claims": _NO_SCHEDULER,
    "service_account_name": _NO_ACCOUNTS,
    "automount_service_account_token": _NO_ACCOUNTS,
    "executor": _NO_ACCOUNTS,
    "dns_policy": _HOST_NETWORK,
    "dns_config": _HOST_NETWORK,
    "image_pull_secrets": "images are pulled, if at all, with the container engine's own login",
    "pod_gc": "a step's files go when it ends, and its log stays until the workflow is deleted",
}
_DEBUG_PAUSES = ("ARGO_DEBUG_PAUSE_BEFORE", "ARGO_DEBUG_PAUSE_AFTER")
_ENGINE_SECURITY = {
    *("runAsUser", "runAsGroup", "fsGroup", "supplementalGroups", "capabilities", "privileged"),
    *("readOnlyRootFilesystem", "allowPrivilegeEscalation"),
}
# What the runners read of a pod spec, once `podSpecPatch` has been applied.
_PATCHABLE = {
    *("containers", "initContainers", "volumes", "hostAliases", "hostNetwork", "securityContext"),
    *("activeDeadlineSeconds", "terminationGracePeriodSeconds"),
}

_Finding = tuple[str, str]  # A field, and why it has no effect.


def notes_for(spec: WorkflowSpec, runner: str, project: Project | None = None) -> list[str]:
    """A line for each reason, naming the fields that it concerns."""
    templates = list(with_inline([*spec.templates, spec.template_defaults]))
    fields: dict[str, dict[str, None]] = {}
    holders: list[WorkflowSpec | Template] = [spec, *templates]
    for holder in holders:
        for field, reason in _findings(holder, runner):
            fields.setdefault(reason, {})[field] = None
    notes = [f"No effect here: {', '.join(names)} ({reason})." for reason, names in fields.items()]
    volumes = [volume for holder in holders for volume in holder.volumes]
    volumes = [each for each in volumes if not (project and folder_for(each, project.settings))]
    return notes + _volume_notes(volumes) + _template_notes(templates)


def _findings(holder: WorkflowSpec | Template, runner: str) -> Iterator[_Finding]:
    names = zip(holder.__struct_fields__, holder.__struct_encode_fields__, strict=True)
    for attribute, field in names:
        if attribute in _POD_FIELDS and getattr(holder, attribute):
            yield field, _POD_FIELDS[attribute]
    if holder.host_aliases and runner == "host":
        yield "hostAliases", _HOST_NETWORK
    yield from _security_findings(holder.security_context, runner)
    if holder.pod_spec_patch:
        yield from _patch_findings(holder.pod_spec_patch, runner)
    if isinstance(holder, Template):
        members = holder.container_set.containers if holder.container_set else []
        containers = [holder.container, holder.script, *members]
        for container in filter(None, [*containers, *holder.init_containers, *holder.sidecars]):
            yield from _container_findings(container, runner)
    elif holder.volume_claim_templates:
        yield "the size and class of volumeClaimTemplates", "a claim is a plain folder"


def _container_findings(container: KubeObject, runner: str) -> Iterator[_Finding]:
    resources = container.get("resources") or {}
    if resources.get("limits") and runner in ("sandbox", "host"):
        yield "resources.limits", _NO_LIMITS
    if {*(resources.get("limits") or ()), *(resources.get("requests") or ())} - {"cpu", "memory"}:
        yield "resources other than cpu and memory", _NO_SCHEDULER
    yield from _security_findings(container.get("securityContext"), runner)
    for field in ("lifecycle", "tty", "stdin", "restartPolicy"):
        if container.get(field):
            yield field, "there is no kubelet"
    for variable in container.get("env") or ():
        if variable.get("name") in _DEBUG_PAUSES:
            yield variable["name"], "use `tiphys debug`"
    probes = (container.get(f"{kind}Probe") or {} for kind in ("startup", "readiness", "liveness"))
    if any(probe.get("grpc") for probe in probes):
        yield "the health check of a grpc probe", "it passes once the port is open"
    mounts = container.get("volumeMounts") or ()
    if runner == "host" and any(mount.get("readOnly") for mount in mounts):
        yield "readOnly", "the host runner links to a volume, and cannot mount it"


def _security_findings(context: KubeObject | None, runner: str) -> Iterator[_Finding]:
    for field in context or ():
        if runner == "host" or (runner == "sandbox" and field != "privileged"):
            yield "securityContext", _OWN_USER
        elif field not in _ENGINE_SECURITY:
            yield f"securityContext.{field}", "there is no kubelet"


def _patch_findings(text: str, runner: str) -> Iterator[_Finding]:
    from tiphys.base.errors import PortError
    from tiphys.pods.build import apply_patch

    try:
        patch = apply_patch({}, text)
    except PortError:
        patch = {}
    if "{{" in text and not patch:
        yield "placement and accounts that podSpecPatch may set", _NO_SCHEDULER
    for field in sorted(patch.keys() - _PATCHABLE):
        yield f"{field} in podSpecPatch", "there is no pod"
    for container in (*(patch.get("containers") or ()), *(patch.get("initContainers") or ())):
        try:
            yield from _container_findings(container, runner)
        except (AttributeError, TypeError):
            continue  # A tag stands where a mapping will be.


def _volume_notes(volumes: list[KubeObject]) -> list[str]:
    from tiphys.local.runner.kubelet.volumes import kind_of

    notes = []
    for volume in volumes:
        kind = kind_of(volume)
        if kind == "persistentVolumeClaim":
            claim = volume[kind].get("claimName")
            notes.append(f"The claim {claim} is a folder in the home, empty at first.")
        elif kind == "emptyDir" and volume.get(kind):
            notes.append("No effect here: an emptyDir's medium and sizeLimit (it is a folder).")
    return list(dict.fromkeys(notes))


def _template_notes(templates: list[Template]) -> list[str]:
    if any(template.daemon for template in templates):
        return ["Every daemon has the address 127.0.0.1, so no two can listen on one port."]
    return []
