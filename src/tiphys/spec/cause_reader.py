"""The cause of a report, a node or a workflow. This is the only code that reads it from a message.

It must where none is stored: Argo and earlier releases of Tiphys store none, and Argo's Go clients
and full CRDs drop the field.
"""

import re
from typing import Protocol

import msgspec
from msgspec import structs

from tiphys.spec.types.cause import NO_CAUSE, Cause, Reason
from tiphys.spec.types.status import Node, Phase, is_cache_hit

# The first pattern that is found decides. A group is named after the stored field that it fills.
_SHUTDOWN = r"(?:workflow shutdown with strategy:\s+|Stopped with strategy ')(?P<strategy>\w+)"
_FAILURES = {
    # Argo 3 leaves the container's name out.
    Reason.EXITED: r"^(?:main: |(?P<container>[\w.-]+): )?(?:Error|(?P<kubeReason>\w+))"
    r" \(exit code (?P<exitCode>-?\d{1,10})\)(?:: |\Z)",
    Reason.CHILD_FAILED: "^child '.*' failed",
    Reason.CHILD_ERRORED: "^step group deemed errored",
    Reason.FAIL_FAST: "^template has failed or errored children and failFast enabled",
    Reason.TOO_DEEP: "^Maximum recursion depth exceeded",
    Reason.SHUTDOWN: _SHUTDOWN,
    Reason.DEADLINE: "Step exceeded its deadline|longer than the specified deadline|^timeout$"
    "|retry exceeded workflow deadline|Max duration limit exceeded",
    Reason.EVICTED: "[Ee]vict|node was low on resource|node had condition|[Pp]reempt|node shutdown"
    "|ephemeral local storage|EmptyDir volume|Pod was rejected",
    Reason.POD_DELETED: "^pod deleted",
}
_SKIPS = {
    Reason.WHEN: r"^when '.*' evaluated false\Z",
    Reason.NO_ITEMS: "^Skipped, empty params",
    Reason.REUSED: "^original pod: ",
}
_WAITS = {
    Reason.SHUTDOWN: f"^{_SHUTDOWN}",
    Reason.LOCK: r"Waiting for (?P<lock>\S+) lock(?:\. Lock status: \d+/(?P<limit>\d{1,10}))?",
    Reason.POSTPONED: "postponed",
    Reason.BACKOFF: "^Backoff for",
    Reason.QUOTA: "exceeded quota|failed quota",
    Reason.IMAGE: "ErrImage|ImagePull|InvalidImage",
    Reason.SCHEDULER: "Unschedulable|SchedulingGated",
    Reason.VOLUME: "FailedMount|FailedAttachVolume|MountVolume",
    Reason.CONTAINER_CONFIG: r"CreateContainer\w*Error",
}
_PATTERNS: dict[str, dict[str, str]] = {
    Phase.SUCCEEDED: {},
    Phase.FAILED: _FAILURES,
    Phase.ERROR: _FAILURES,
    Phase.SKIPPED: _SKIPS,
    Phase.OMITTED: {Reason.DEPENDS: "depends"},
}
_NOT_RUN = (Reason.REUSED, Reason.CACHED, Reason.STUBBED)
_UNITS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}


class Subject(Protocol):
    @property
    def phase(self) -> str: ...
    @property
    def message(self) -> str: ...
    @property
    def cause(self) -> Cause | None: ...


def cause_of(subject: Subject) -> Cause:
    """With its message."""
    if not subject.message:
        return NO_CAUSE
    cause = subject.cause or _read(subject.message, subject.phase)
    return structs.replace(cause, message=subject.message)


def termination_message(cause: Cause) -> str:
    """What the container that exited said for itself. It may be long, so it is stored only once."""
    return cause.message.partition(f"(exit code {cause.exit_code})")[2].removeprefix(": ")


def condition_of(cause: Cause) -> str:
    """The `when` that was false, with its tags resolved. It too is stored only once."""
    return cause.message.partition("'")[2].rpartition("'")[0]


def origin_of(node: Node) -> str:
    """Reused, Cached or Stubbed if it has a result without having run, and otherwise ""."""
    if node.message and (reason := cause_of(node).reason) in _NOT_RUN:
        return reason
    return Reason.CACHED if is_cache_hit(node) else ""


def restore_if_reused(node: Node) -> bool:
    """Argo gives a reused step the phase Skipped, so that `a.Succeeded` turns false."""
    is_marked = node.phase == Phase.SKIPPED and cause_of(node).reason == Reason.REUSED
    if is_marked:
        node.phase = Phase.SUCCEEDED
    return is_marked


def _read(message: str, phase: str) -> Cause:
    for reason, pattern in _PATTERNS.get(phase, _WAITS).items():
        if found := re.search(pattern, message, re.DOTALL):
            fields = {name: text for name, text in found.groupdict().items() if text}
            if reason == Reason.BACKOFF:
                amounts = re.findall(r"(\d{1,10}) (day|hour|minute|second)", message)
                fields["seconds"] = sum(int(count) * _UNITS[unit] for count, unit in amounts)
            return msgspec.convert({"reason": reason, **fields}, Cause, strict=False)
    return Cause(Reason.OTHER)
