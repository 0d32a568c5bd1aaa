"""What Kubernetes' downward API would say of a step's pod."""

import json
import math
import os
import re
from fractions import Fraction

from tiphys.base.errors import PortError
from tiphys.base.quantities import parse_quantity
from tiphys.pods.build import pod_metadata
from tiphys.ports.runner import Step
from tiphys.spec import keys
from tiphys.spec.types.base import KubeObject

# Steps share the host's network.
STEP_IP = "127.0.0.1"
HOST_NAME = os.uname().nodename

_SUBSCRIPT = re.compile(r"metadata\.(labels|annotations)(?:\['(.*)'\])?")


def field_value(path: str, step: Step, pod: KubeObject) -> str:
    if match := _SUBSCRIPT.fullmatch(path):
        entries: dict[str, str] = getattr(pod_metadata(step), match[1])
        if match[2] is not None:
            return entries.get(match[2], "")
        return "\n".join(f"{key}={json.dumps(entries[key])}" for key in sorted(entries))
    match path:
        case "metadata.name":
            return step.name
        case "metadata.namespace":
            return step.workflow.namespace
        case "metadata.uid":
            import uuid

            run = step.workflow.annotations.get(keys.RUN_NUMBER, "1")
            return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{step.workflow.uid}/{run}/{step.name}"))
        case "spec.nodeName":
            return HOST_NAME
        case "spec.serviceAccountName":
            return str(pod.get("serviceAccountName") or "default")
        case "status.podIP" | "status.podIPs" | "status.hostIP" | "status.hostIPs":
            return STEP_IP
    raise PortError(f"fieldRef: a pod has no field {path!r} to pass on")


def resource_value(reference: KubeObject, container: KubeObject, pod: KubeObject) -> str:
    named = (each for each in pod["containers"] if each["name"] == reference.get("containerName"))
    resources = next(named, container).get("resources") or {}
    side, _, resource = str(reference.get("resource")).partition(".")
    limit = (resources.get("limits") or {}).get(resource)
    if side == "requests":
        amount = quantity((resources.get("requests") or {}).get(resource, limit or 0))
    elif side == "limits":
        amount = quantity(_whole_machine(resource) if limit is None else limit)
    else:
        raise PortError(f"resourceFieldRef: unknown resource {reference.get('resource')!r}")
    return str(math.ceil(amount / (quantity(reference.get("divisor") or 1) or 1)))


def quantity(value: object) -> Fraction:
    try:
        return parse_quantity(str(value))
    except ValueError as error:
        raise PortError(str(error)) from None


def _whole_machine(resource: str) -> int:
    if resource == "memory":
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return (os.cpu_count() or 1) if resource == "cpu" else 0
