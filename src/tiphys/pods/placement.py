"""The pod-level fields: where a pod runs, as whom, and on what network."""

from tiphys.ports.runner import Step
from tiphys.spec.types.base import KubeObject

_HOST_LABEL = "kubernetes.io/hostname"
_OS_LABELS = ("kubernetes.io/os", "beta.kubernetes.io/os")
_WINDOWS_BUILD_LABEL = "node.kubernetes.io/windows-build"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def pod_fields(step: Step) -> KubeObject:
    """A template's value replaces the workflow's whole. Only `hostAliases` add up."""
    template, workflow = step.template, step.settings
    fields = {
        "restartPolicy": "Never",
        "serviceAccountName": template.service_account_name or workflow.service_account_name,
        "imagePullSecrets": workflow.image_pull_secrets,
        "nodeSelector": template.node_selector or workflow.node_selector,
        "affinity": _own_or_inherited(template.affinity, workflow.affinity),
        "tolerations": template.tolerations or workflow.tolerations,
        "schedulerName": template.scheduler_name or workflow.scheduler_name,
        "priorityClassName": template.priority_class_name or workflow.pod_priority_class_name,
        "securityContext": _own_or_inherited(template.security_context, workflow.security_context),
        "resources": _own_or_inherited(template.pod_resources, workflow.pod_resources),
        "resourceClaims": template.resource_claims or workflow.resource_claims,
        "hostNetwork": workflow.host_network,
        "hostAliases": workflow.host_aliases + template.host_aliases,
        "dnsPolicy": workflow.dns_policy,
        "dnsConfig": workflow.dns_config,
    }
    spec: KubeObject = {name: value for name, value in fields.items() if value}
    automount = template.automount_service_account_token
    if (workflow.automount_service_account_token if automount is None else automount) is False:
        spec["automountServiceAccountToken"] = False
    return spec


def _own_or_inherited(own: KubeObject | None, inherited: KubeObject | None) -> KubeObject | None:
    # An empty object is a choice too: it is how a template opts out.
    return inherited if own is None else own


def is_for_windows(spec: KubeObject) -> bool:
    """The pod says so, or can be placed on no other node."""
    selector = spec.get("nodeSelector") or {}
    named = [(spec.get("os") or {}).get("name"), *(selector.get(label) for label in _OS_LABELS)]
    if "windows" in named or _WINDOWS_BUILD_LABEL in selector:
        return True
    of_node = (spec.get("affinity") or {}).get("nodeAffinity") or {}
    terms = (of_node.get(_REQUIRED) or {}).get("nodeSelectorTerms") or [{}]
    return all(any(map(_selects_windows, term.get("matchExpressions") or ())) for term in terms)


def _selects_windows(requirement: KubeObject) -> bool:
    test = requirement.get("operator"), requirement.get("values")
    return requirement.get("key") in _OS_LABELS and test in (
        ("In", ["windows"]),
        ("NotIn", ["linux"]),
    )


def avoiding_hosts(affinity: KubeObject | None, hosts: list[str], label: str) -> KubeObject:
    """The affinity, narrowed so that the pod lands on none of those hosts."""
    affinity = affinity or {}
    of_node = affinity.get("nodeAffinity") or {}
    terms = (of_node.get(_REQUIRED) or {}).get("nodeSelectorTerms") or [{}]
    elsewhere = {"key": label or _HOST_LABEL, "operator": "NotIn", "values": hosts}
    # Terms are alternatives, so each one needs the condition.
    terms = [
        term | {"matchExpressions": [*(term.get("matchExpressions") or ()), elsewhere]}
        for term in terms
    ]
    return affinity | {"nodeAffinity": of_node | {_REQUIRED: {"nodeSelectorTerms": terms}}}
