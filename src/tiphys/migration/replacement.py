"""The manifests of a Tiphys that is set up as one installation of Argo is."""

from contextlib import suppress

from tiphys.base.errors import Forbidden, PortError
from tiphys.controller.observability.settings import read_metrics_settings
from tiphys.installation import manifests
from tiphys.installation.applying import read_like
from tiphys.installation.deployment import NO_ELECTION
from tiphys.installation.programs import Program
from tiphys.installation.rights import may
from tiphys.kube.client.client import KubeClient
from tiphys.migration.sides import Sides
from tiphys.spec.config.settings import Config
from tiphys.spec.types.base import KubeObject

# The first two name argoexec. Tiphys must elect, so that Argo can wait for it on the way back.
DROPPED_FLAGS = ("--executor-image", "--executor-image-pull-policy")
DROPPED_VARIABLES = (
    "ARGO_EXECUTOR_IMAGE",
    "ARGO_EXECUTOR_IMAGE_PULL_POLICY",
    NO_ELECTION,
    "LEADER_ELECTION_IDENTITY",
)
_PLACEMENT = (
    "nodeSelector",
    "tolerations",
    "affinity",
    "priorityClassName",
    "imagePullSecrets",
    "initContainers",
    "hostAliases",
    "dnsPolicy",
    "dnsConfig",
    "runtimeClassName",
)
# Labels and annotations that say which program this is, or which tool manages it.
_IDENTITY = (
    "app.kubernetes.io/",
    "helm.sh/",
    "meta.helm.sh/",
    "checksum/",
    "kubectl.kubernetes.io/",
    "argocd.argoproj.io/",
    "tiphys.io/",
)


async def replacement_for(
    client: KubeClient, sides: Sides, config: Config, image: str
) -> list[KubeObject]:
    objects = manifests.render(sides.scope, image, await _components(client, sides, config))
    if "server" not in sides.argo:
        objects = [o for o in objects if not o["metadata"]["name"].startswith(manifests.SERVER)]
    for role, argo in sides.argo.items():
        name = f"tiphys-{role}"
        pod = manifests.find(objects, "Deployment", name)["spec"]["template"]
        _carry_pod(argo, pod)
        account = manifests.find(objects, "ServiceAccount", name)
        if annotations := await account_annotations(client, argo):
            account["metadata"]["annotations"] = annotations
        container = pod["spec"]["containers"][0]
        if role == "server":
            _listen_like(argo, container)
        else:
            with suppress(PortError):  # The check of the settings tells of it.
                port = read_metrics_settings(config.metrics_config).port
                container["ports"][0]["containerPort"] = (
                    port or container["ports"][0]["containerPort"]
                )
    return objects


async def account_annotations(client: KubeClient, argo: Program) -> dict[str, str]:
    """They give it an identity in a cloud."""
    metadata = {"name": argo.account, "namespace": argo.deployment.namespace}
    wanted = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}
    account = await read_like(client, wanted)
    return _without_identity(account["metadata"].get("annotations", {})) if account else {}


def carried_flags(argo: Program) -> list[list[str]]:
    return [each for each in argo.flags if each[0].partition("=")[0] not in DROPPED_FLAGS]


def auth_modes(server: Program) -> set[str]:
    return {mode for value in server.flag("auth-mode") for mode in value.split(",")}


async def _components(client: KubeClient, sides: Sides, config: Config) -> list[str]:
    """Tiphys gets a wider right only where Argo has it and can have used it."""
    names = []
    for role, name in (("controller", "reads-pull-secrets"), ("server", "reads-secrets")):
        with suppress(Forbidden):  # The check of the user's own rights tells of it.
            argo = next((each for each in sides.argo.values() if each.role == role), None)
            if argo and await may(
                client, argo, "get", "", "secrets", sides.scope.managed_namespace
            ):
                names.append(f"{role}-{name}")
    modes = auth_modes(server) if (server := sides.argo.get("server")) else set()
    has_rules = ((config.sso or {}).get("rbac") or {}).get("enabled")
    if modes & {"server", "hybrid"} or ("sso" in modes and not has_rules):
        names.append("server-edits-workflows")
    return names


def _carry_pod(argo: Program, pod: KubeObject) -> None:
    theirs, spec = argo.deployment.pod, pod["spec"]
    [container] = spec["containers"]
    container["args"] = [word for each in carried_flags(argo) for word in each]
    variables = [v for v in argo.container.get("env", ()) if v["name"] not in DROPPED_VARIABLES]
    # One that `envFrom` brings can only be overridden.
    named = {each["name"] for each in argo.container.get("env", ())}
    inherited = [n for n in DROPPED_VARIABLES[:-1] if n in argo.variables and n not in named]
    container["env"] = [*container.get("env", ()), *variables, *({"name": n} for n in inherited)]
    container |= {
        key: argo.container[key] for key in ("envFrom", "resources") if argo.container.get(key)
    }
    for key in ("runAsUser", "runAsGroup"):
        if key in (context := argo.container.get("securityContext", {})):
            container["securityContext"][key] = context[key]
    spec["securityContext"] |= theirs.get("securityContext", {})
    spec |= {key: theirs[key] for key in _PLACEMENT if key in theirs}
    spec["containers"] += [each for each in theirs["containers"] if each is not argo.container]
    mounts = argo.container.get("volumeMounts", [])
    if any(each["mountPath"] == "/tmp" for each in mounts):
        container["volumeMounts"], spec["volumes"] = [], []
    else:
        container["volumeMounts"][0]["name"] = spec["volumes"][0]["name"] = "tiphys-tmp"
    container["volumeMounts"] += mounts
    spec["volumes"] += theirs.get("volumes", ())

    given = argo.deployment.pod_metadata
    selected = {"app", *argo.deployment.manifest["spec"]["selector"].get("matchLabels", ())}
    labels = _without_identity(given.get("labels", {}))
    pod["metadata"]["labels"] |= {key: labels[key] for key in labels.keys() - selected}
    if annotations := _without_identity(given.get("annotations", {})):
        pod["metadata"]["annotations"] = annotations


def _listen_like(argo: Program, container: KubeObject) -> None:
    if (port := argo.last("port")).isdecimal():
        container["ports"][0]["containerPort"] = int(port)
    if not argo.is_on("secure", default=True):
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            container[probe]["httpGet"]["scheme"] = "HTTP"


def _without_identity(pairs: dict[str, str]) -> dict[str, str]:
    return {
        key: value
        for key, value in pairs.items()
        if not key.startswith(_IDENTITY) and ".toolkit.fluxcd.io/" not in key
    }
