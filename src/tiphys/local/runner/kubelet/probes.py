"""A container's probes, in the supervisor's terms."""

from typing import Literal

from tiphys.base.errors import PortError
from tiphys.local.runner.kubelet.downward import STEP_IP
from tiphys.local.runner.kubelet.environment import expand
from tiphys.local.supervisor.jobs import Probe
from tiphys.spec.types.base import KubeObject

_PURPOSES: dict[str, Literal["startup", "readiness", "liveness"]] = {
    "startupProbe": "startup",
    "readinessProbe": "readiness",
    "livenessProbe": "liveness",
}


def probes_of(container: KubeObject, variables: dict[str, str]) -> list[Probe]:
    probes: list[Probe] = []
    for field, purpose in _PURPOSES.items():
        if not (probe := container.get(field)):
            continue
        get = probe.get("httpGet") or {}
        target = get or probe.get("tcpSocket") or probe.get("grpc") or {}
        command = (probe.get("exec") or {}).get("command") or []
        if not command and not target:
            raise PortError(f"the {field} of {container['name']} needs exec, httpGet or tcpSocket")
        scheme, path = (get.get("scheme") or "HTTP").lower(), get.get("path") or ""
        probes.append(
            Probe(
                purpose=purpose,
                command=[expand(str(word), variables) for word in command],
                address=(target.get("host") or STEP_IP, _port(target.get("port", 0), container)),
                url=f"{scheme}:/{path.removeprefix('/')}" if get else "",
                headers={each["name"]: each["value"] for each in get.get("httpHeaders") or ()},
                delay=float(probe.get("initialDelaySeconds") or 0),
                period=float(probe.get("periodSeconds") or 10),
                timeout=float(probe.get("timeoutSeconds") or 1),
                successes=int(probe.get("successThreshold") or 1),
                failures=int(probe.get("failureThreshold") or 3),
            )
        )
    return probes


def _port(port: int | str, container: KubeObject) -> int:
    if str(port).isdecimal():
        return int(port)
    for declared in container.get("ports") or ():
        if declared.get("name") == port:
            return int(declared["containerPort"])
    raise PortError(f"a probe of {container['name']} names the port {port!r}, which it lacks")
