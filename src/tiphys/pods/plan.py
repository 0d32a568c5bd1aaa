"""What one container's launcher is told to do. `launcher/plan.go` reads it."""

from typing import Any

from tiphys.pods.build import RUN_FOLDER
from tiphys.pods.files import Files, add_variables
from tiphys.spec.types.base import Frozen, KubeObject
from tiphys.spec.types.values import Parameter

PLAN_VARIABLE = "TIPHYS_PLAN"
PLAN_FORMAT = 1
LAUNCHER_IN_IMAGE = "/usr/local/bin/tiphys-launcher"
LAUNCHER_INSTALLED = f"{RUN_FOLDER}/launcher"
COPIES_FOLDER = f"{RUN_FOLDER}/outputs"

# The kubelet keeps this much of one termination message, and shares the second among all.
_MESSAGE_BYTES = 4096
_POD_MESSAGE_BYTES = 12 << 10
_INJECTED_CONTAINERS = 2  # A service mesh adds an init container and a sidecar.

_POD_UID = {"name": "ARGO_POD_UID", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}}


def log_file(container: str) -> str:
    return f"{RUN_FOLDER}/ctr/{container}/combined"


class Source(Frozen, frozen=True):
    name: str
    path: str
    optional: bool = False  # It has a default.


def sources_of(parameters: list[Parameter]) -> list[Source]:
    return [
        Source(each.name, each.value_from.path, each.value_from.default is not None)
        for each in parameters
        if each.value_from
    ]


class Plan(Frozen, frozen=True, kw_only=True):
    version: int
    container: str
    folder: str = RUN_FOLDER  # Shared by the pod's containers.

    # Before the command, of which there may be none.
    install: bool = False  # Copy the launcher into `folder`.
    dependencies: list[str] = []  # Wait for these containers to succeed.
    mains: list[str] = []  # Wait for these to end, and report for them. This is the helper.
    sidecar_of: list[str] = []  # Stop the command once these have ended.
    grace_seconds: int = 0  # From that SIGTERM to SIGKILL.
    attempts: int = 1
    retry_seconds: float = 0

    # What to gather.
    parameters: list[Source] = []
    result: bool = False
    keep_log: bool = False  # In `log_file`.
    copy: list[str] = []  # Output artifacts that only this container sees, to COPIES_FOLDER.
    share_copies: bool = False  # Let another user read them.
    outcome_file: str = ""  # Where the executor leaves its `Outcome`.
    hand_over: bool = False  # The helper reports for this container.
    progress: bool = False

    # For a worker's container: "alone", "helper" and the one "behind" it, or "agent".
    worker: str = ""
    slots: int = 1  # How many steps it runs at once.
    scratch: list[str] = []  # The folders to empty before each step,
    volumes: list[str] = []  # and those in which nothing is ever removed.
    script_file: str = ""

    # How to report.
    message_file: str = "/dev/termination-log"
    message_of_log: bool = False  # `terminationMessagePolicy: FallbackToLogsOnError`.
    safe_bytes: int = 4096  # A message this long survives, even if containers are injected.
    most_bytes: int = 4096  # A longer one is sure to be cut.
    namespace: str = ""
    pod: str = ""
    labels: dict[str, str] = {}  # Of a WorkflowTaskResult.


def give_plan(container: KubeObject, files: Files, containers_in_pod: int, **fields: Any) -> None:
    plan = Plan(
        version=PLAN_FORMAT,
        container=container["name"],
        folder=RUN_FOLDER,
        message_file=message_file(container),
        message_of_log=takes_message_of_log(container),
        safe_bytes=_message_room(containers_in_pod + _INJECTED_CONTAINERS),
        most_bytes=_message_room(containers_in_pod),
        **fields,
    )
    files.set_json(container, PLAN_VARIABLE, plan)
    add_variables(container, [_POD_UID])


def _message_room(containers: int) -> int:
    return min(_MESSAGE_BYTES, _POD_MESSAGE_BYTES // containers)


def message_file(container: KubeObject) -> str:
    return str(container.get("terminationMessagePath") or "/dev/termination-log")


def takes_message_of_log(container: KubeObject) -> bool:
    return container.get("terminationMessagePolicy") == "FallbackToLogsOnError"
