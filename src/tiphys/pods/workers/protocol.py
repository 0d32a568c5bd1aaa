"""What the controller and a worker say to each other. `launcher/channel.go` is the other end."""

import base64
import os
from typing import Any

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tiphys.pods.envelope import with_checksum
from tiphys.pods.observed import Terminated
from tiphys.pods.plan import Plan
from tiphys.pods.record import Record
from tiphys.ports.task import Task
from tiphys.spec.types.base import Frozen

REPLY_MARK = "\x1etiphys-reply "
RETIRED = "The worker has retired"  # Its termination message, if it held no step.
_NONCE_BYTES = 12

WAITING, RUNNING, ENDED = "waiting", "running", "ended"
REFUSED = "refused"  # It has not run, and never will in that worker.
BY_SIGNAL = "signal"  # The worker's pod is being ended.


class Variable(Frozen, frozen=True):
    name: str
    value: str = ""
    source: str = msgspec.field(default="", name="from")  # A variable of the worker's container.


class Job(Frozen, frozen=True, kw_only=True):
    id: str  # The node's.
    name: str  # That of the pod which the step would have had. It marks the step's log.
    record: Record  # It comes back with the result, for a leader that never saw the step.
    seconds: float = 0  # Its deadline, which holds while no controller runs.
    grace_seconds: float = 0

    command: list[str] = []
    variables: list[Variable] = []
    script: str | None = None
    plan: Plan | None = None
    inputs: dict[str, str] = {}  # For the path of each input artifact, where it is staged.
    outputs: list[str] = []  # The paths that must start empty.

    # For the executor: before the command, after it, or in place of one.
    stage: Task | None = None
    collect: Task | None = None
    task: Task | None = None


class State(Frozen, frozen=True):
    phase: str
    progress: str = ""
    record: Record | None = None
    ends: dict[str, Terminated] = {}  # By the container that would have done that part.
    ended_by: str = ""  # A value of the annotation `tiphys.io/ended`, or BY_SIGNAL.
    seconds: float = 0
    why: str = ""  # It was refused, as any other worker would.


class Reply(Frozen, frozen=True):
    is_whole: bool = False  # It answers a greeting, and has every step that is not released.
    is_spent: bool = False  # The worker takes no more steps.
    states: dict[str, State] = {}


def order(**fields: Any) -> bytes:
    """The first line end cuts off whatever a broken connection has left."""
    return f"\n{with_checksum(msgspec.json.encode(fields))}\n".encode()


class Session:
    """One key. A worker encrypts its replies with the latest that it was greeted with."""

    def __init__(self) -> None:
        key = os.urandom(32)
        self._cipher = AESGCM(key)
        self.greeting = order(key=key)

    def read(self, line: bytes) -> Reply | None:
        """None if it is for another controller, or is damaged."""
        try:
            sealed = base64.b64decode(line.rpartition(REPLY_MARK.encode())[2])
            text = self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
            return msgspec.json.decode(text, type=Reply)
        except (ValueError, InvalidTag):
            return None
