"""The containers that run our image: whom they run as, and what the executor in them is given."""

from itertools import pairwise

from msgspec import Struct

from tiphys.base.errors import PortError
from tiphys.pods.build import RUN_FOLDER, RUN_VOLUME, SCRATCH_VOLUME
from tiphys.pods.files import Files, add_mounts
from tiphys.pods.plan import LAUNCHER_IN_IMAGE
from tiphys.ports.task import LOG_FORMAT_VARIABLE, LOG_LEVEL_VARIABLE, TASK_VARIABLE, Task
from tiphys.spec.config.settings import Config
from tiphys.spec.secret_refs import secrets_of
from tiphys.spec.types.base import KubeObject, ObjectMeta

SCRATCH_FOLDER = "/tmp"
OUTCOME_FILE = f"{SCRATCH_FOLDER}/outcome.json"
ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"

RUN_MOUNT = {"name": RUN_VOLUME, "mountPath": RUN_FOLDER}
_SECRETS_FOLDER = "/argo/secret"
_ACCOUNT_VOLUME = "exec-sa-token"
_LOG_FLAGS = {"--loglevel": LOG_LEVEL_VARIABLE, "--log-format": LOG_FORMAT_VARIABLE}
_IMAGE_USER = 8737

# What makes a container another user, or confines it in ways that the pod's volumes depend on.
_INHERITED = ("runAsNonRoot", "seccompProfile", "seLinuxOptions", "appArmorProfile")


class Installation(Struct, frozen=True, kw_only=True):
    """What the controller was started with."""

    image: str
    image_pull_policy: str = ""
    instance_id: str = ""
    progress_interval: str = ""  # A Go duration. The launcher has a default.


def executor_container(installation: Installation, config: Config) -> KubeObject:
    """What each of our containers starts from. The ConfigMap's image would be Argo's."""
    given = config.executor or {}
    fields = {
        "image": installation.image,
        "imagePullPolicy": installation.image_pull_policy or given.get("imagePullPolicy"),
        "env": [*_log_variables(given.get("args") or []), *(given.get("env") or ())],
    } | {name: given.get(name) for name in ("resources", "securityContext")}
    return {name: value for name, value in fields.items() if value}


def _log_variables(arguments: list[str]) -> list[KubeObject]:
    """The flags of `argoexec` that our executor has too."""
    words = [word for argument in arguments for word in str(argument).split("=", 1)]
    pairs = pairwise(words)
    return [{"name": _LOG_FLAGS[flag], "value": text} for flag, text in pairs if flag in _LOG_FLAGS]


def confine(container: KubeObject, pod: KubeObject) -> None:
    """For one that reads and writes no user's files: pass the `restricted` standard always."""
    if "securityContext" in container:
        return
    of_pod = pod.get("securityContext") or {}
    context: KubeObject = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    if of_pod.get("runAsUser") != 0:
        context["runAsNonRoot"] = True
    if "seccompProfile" not in of_pod:
        context["seccompProfile"] = {"type": "RuntimeDefault"}
    container["securityContext"] = context


def confine_like(container: KubeObject, main: KubeObject, pod: KubeObject) -> None:
    """For one that shares files with `main`: pass whatever standard `main` passes.

    Where nothing forbids it, it is root, as Argo's executor is, since only root can read and
    write the files of whichever user the image names.
    """
    if "securityContext" in container:
        return
    of_pod, of_main = pod.get("securityContext") or {}, main.get("securityContext") or {}
    context: KubeObject = {name: of_main[name] for name in _INHERITED if name in of_main}
    context["allowPrivilegeEscalation"] = False
    dropped = (of_main.get("capabilities") or {}).get("drop")
    is_non_root = of_main.get("runAsNonRoot", of_pod.get("runAsNonRoot"))
    user = of_main.get("runAsUser", of_pod.get("runAsUser"))
    if is_non_root or (user and (dropped or "runAsUser" in of_pod)):
        context |= {name: of_main[name] for name in ("runAsUser", "runAsGroup") if name in of_main}
        context["capabilities"] = {"drop": ["ALL"]}
    else:
        context["runAsUser"] = 0
        if dropped:
            context["capabilities"] = {"drop": dropped}
    if of_main.get("readOnlyRootFilesystem"):
        context["readOnlyRootFilesystem"] = True
    container["securityContext"] = context


def can_read_all_of(container: KubeObject, main: KubeObject, pod: KubeObject) -> bool:
    """Whether it is known to be the user that `main` is, or root with root's powers."""
    inherited = (pod.get("securityContext") or {}).get("runAsUser")
    context = container.get("securityContext") or {}
    user = context.get("runAsUser", inherited)
    if user == 0 and not context.get("capabilities"):
        return True
    return user is not None and user == (main.get("securityContext") or {}).get(
        "runAsUser", inherited
    )


def reachable_by(ours: KubeObject, pod: KubeObject) -> KubeObject:
    """The securityContext under which another image makes sockets and files that `ours` can use."""
    context = dict(ours.get("securityContext") or {})
    user = context.get("runAsUser", (pod.get("securityContext") or {}).get("runAsUser"))
    if user == 0 and not context.get("capabilities"):
        context.pop("runAsUser", None)  # Root can use anybody's, so the image may choose.
    elif user is None:
        context["runAsUser"] = _IMAGE_USER
    return context


def new_task(workflow: ObjectMeta, **fields: object) -> Task:
    identity = ObjectMeta(name=workflow.name, namespace=workflow.namespace, uid=workflow.uid)
    return Task(
        workflow=identity,
        outcome_file=OUTCOME_FILE,
        scratch_dir=SCRATCH_FOLDER,
        secrets_dir=_SECRETS_FOLDER,
        **fields,  # type: ignore[arg-type]
    )


def run_launcher_alone(container: KubeObject, pod: KubeObject) -> None:
    if not container.get("image"):
        raise PortError(
            "the step needs the Tiphys image beside it, and the controller does not know its "
            "name: start the controller with --executor-image"
        )
    container["command"] = [LAUNCHER_IN_IMAGE]
    container.pop("args", None)
    add_mounts(container, [RUN_MOUNT])
    add_volume(pod, {"name": RUN_VOLUME, "emptyDir": {}})


def run_executor(
    container: KubeObject, pod: KubeObject, files: Files, verb: str, task: Task
) -> None:
    """Make the container run the executor under the launcher, with the Secrets that it needs."""
    equip_executor(container, pod, task)
    task_file = files.json_argument(container, TASK_VARIABLE, task)
    container["command"] += ["python", "-m", "tiphys.executor", verb, *task_file]


def equip_executor(container: KubeObject, pod: KubeObject, task: Task) -> None:
    run_launcher_alone(container, pod)
    add_scratch(container, pod)
    _mount_secrets(container, pod, task)


def add_scratch(container: KubeObject, pod: KubeObject) -> None:
    """A volume of its own, so that the step cannot write the executor's outcome."""
    scratch = f"{SCRATCH_VOLUME}-{container['name']}"
    patched = (each for each in pod["volumes"] if each.get("name") == SCRATCH_VOLUME)
    add_volume(pod, next(patched, {"emptyDir": {}}) | {"name": scratch})
    add_mounts(container, [{"name": scratch, "mountPath": SCRATCH_FOLDER}])


def _mount_secrets(container: KubeObject, pod: KubeObject, task: Task) -> None:
    items: dict[str, list[KubeObject]] = {}
    for secret in secrets_of(task.template, task.delete):
        item = {"key": secret.key, "path": f"{secret.name}/{secret.key}"}
        if secret.name and secret.key and item not in items.setdefault(secret.name, []):
            items[secret.name].append(item)
    if not items:
        return
    # Optional, so that a missing one is an error that names it, not a pod that never starts.
    sources = [
        {"secret": {"name": name, "items": listed, "optional": True}}
        for name, listed in items.items()
    ]
    name = f"argo-secrets-{container['name']}"
    add_volume(pod, {"name": name, "projected": {"sources": sources}})
    add_mounts(container, [{"name": name, "mountPath": _SECRETS_FOLDER, "readOnly": True}])


def account_secret(account: str) -> KubeObject:
    """Where Argo's manual has users keep the token of an account that is not the pod's."""
    return {"secret": {"secretName": f"{account}.service-account-token"}}


def own_account() -> KubeObject:
    """The pod's own token, as Kubernetes mounts it when `automountServiceAccountToken` is on."""
    namespace = {"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}
    authority = {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}
    sources = [
        {"serviceAccountToken": {"path": "token"}},
        {"configMap": authority},
        {"downwardAPI": {"items": [namespace]}},
    ]
    return {"projected": {"sources": sources}}


def mount_account(
    container: KubeObject, pod: KubeObject, source: KubeObject, name: str = _ACCOUNT_VOLUME
) -> None:
    add_volume(pod, {"name": name} | source)
    add_mounts(container, [{"name": name, "mountPath": ACCOUNT_FOLDER, "readOnly": True}])


def add_volume(pod: KubeObject, volume: KubeObject) -> None:
    if all(each.get("name") != volume["name"] for each in pod["volumes"]):
        pod["volumes"].append(volume)
