"""What a supervisor is given, and what it says of a step.

Both ends of the socket run the same interpreter, so messages are plain values in `marshal`. Only
`State` reaches the disk, as a line of JSON in the step's journal.
"""

import marshal
import resource
import signal
import sys
from typing import Any, Literal, NotRequired, TypedDict

JOURNAL = "journal"
STOP_FILE = "stop"
KILL_FILE = "kill"
COPIES_ROOT = "root"
COPIES_FAULTS = "faults"
# The sandbox shows these empty, where it shows the host's files everywhere else.
FRESH_FOLDERS = ("/tmp", "/run")
NOT_MIRRORED = ("/proc", "/sys", "/dev", *FRESH_FOLDERS)
# As Argo's executor exits when it cannot run the user's command.
CANNOT_RUN = 64
# Has a sandbox's PID 1 kill every process but itself.
KILL_COMMAND = signal.SIGUSR1

SUPERVISOR = [sys.executable, "-I", "-S", __file__.rpartition("/")[0] + "/__main__.py"]

_LENGTH_BYTES = 4

Role = Literal["init", "main", "sidecar", "restartable"]


class Copies(TypedDict):
    """The outputs to copy when a container has ended."""

    paths: list[str]  # Absolute, as the container would name them.
    mounts: list[str]
    folder: str  # In the step's folder.


class Sandbox(TypedDict):
    root: str  # Receives whatever the container writes outside its mounts.
    scratch: str
    hostname: str
    mounts: list[tuple[str, str, bool]]  # Path inside, real path, read-only; parents first.
    private_copies: list[tuple[str, str]]  # Likewise, for folders whose changes go to `root`.
    written: list[str]  # Paths that the template names, which must be writable.
    privileged: bool


class Probe(TypedDict):
    purpose: Literal["startup", "readiness", "liveness"]
    command: list[str]  # If empty, connect to `address`, and get `url` if there is one.
    address: tuple[str, int]
    url: str  # "http:PATH" or "https:PATH".
    headers: dict[str, str]
    delay: float
    period: float
    timeout: float
    successes: int
    failures: int


class Container(TypedDict):
    name: str
    role: Role
    argv: list[str]
    env: dict[str, str]
    cwd: str
    after: list[str]  # The containers that must first succeed.
    attempts: int
    retry_delay: float
    stdout: str  # A file for standard output alone, if something reads it.
    probes: list[Probe]
    sandbox: Sandbox | None
    copies: Copies | None
    # Under a container engine `argv` is only its client. With a signal's name put before its
    # last word, this command reaches the real process.
    signal_command: list[str]


class Loan(TypedDict):
    """A path of the host that a step of the host runner uses for as long as it runs."""

    path: str
    kind: Literal["volume", "input", "output"]
    private: str  # Where the content of a volume or an input is.


class Job(TypedDict):
    folder: str
    log: str
    containers: list[Container]
    grace: float
    time_limit: float | None
    progress: str
    loans: list[Loan]
    loan_locks: str


class Exit(TypedDict):
    code: int
    message: str
    signalled: bool  # We had asked it to end.


class Used(TypedDict):
    start: float
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    below_bytes: int  # In place of a peak that was too small to tell.


class State(TypedDict):
    phase: Literal["Pending", "Running", "Ended"]
    time: float
    message: str  # Why it waits, or why it could not run.
    ready: bool
    progress: str
    timed_out: bool
    running: list[str]
    exits: dict[str, Exit]  # In the order in which they ended.
    used: NotRequired[Used | None]  # Once it has ended. An earlier release recorded none.


def new_container(name: str, role: Role, argv: list[str], env: dict[str, str]) -> Container:
    return Container(
        name=name,
        role=role,
        argv=argv,
        env=env,
        cwd="/",
        after=[],
        attempts=1,
        retry_delay=0,
        stdout="",
        probes=[],
        sandbox=None,
        copies=None,
        signal_command=[],
    )


def container_log(log: str, container: str) -> str:
    """Each container has a file, so that its last lines are never far from that file's end."""
    return log if container == "main" else f"{log}+/{container}"


def frame(message: Any) -> bytes:
    body = marshal.dumps(message)
    return len(body).to_bytes(_LENGTH_BYTES, "big") + body


def take_messages(buffer: bytearray) -> list[Any]:
    """Remove the whole messages from the buffer's start."""
    messages, start = [], 0
    while len(buffer) - start >= _LENGTH_BYTES:
        body = start + _LENGTH_BYTES
        end = body + int.from_bytes(buffer[start:body], "big")
        if end > len(buffer):
            break
        messages.append(marshal.loads(buffer[body:end]))
        start = end
    del buffer[:start]
    return messages


def descriptor_limit() -> int:
    """How many files a supervisor can have open."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    most = 10240 if sys.platform == "darwin" else 65536  # macOS refuses more, whatever it reports.
    return most if hard == resource.RLIM_INFINITY else min(hard, most)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
