"""The answer to "why?", in a form that a terminal and a page can both show."""

from enum import StrEnum

from msgspec import Struct


class Kind(StrEnum):
    # It ended badly.
    FAILED = "failed"  # A step ran, and failed.
    OUT_OF_MEMORY = "out-of-memory"
    EVICTED = "evicted"
    LOST = "lost"
    DEADLINE = "deadline"
    STOPPED = "stopped"
    ERROR = "error"  # It could not be resolved, started or collected.
    # It did not run.
    SKIPPED = "skipped"
    OMITTED = "omitted"
    NOT_REACHED = "not-reached"
    # It waits.
    DEPENDENCY = "dependency"
    LOCK = "lock"
    PARALLELISM = "parallelism"
    BACKOFF = "backoff"
    QUOTA = "quota"
    IMAGE = "image"
    SCHEDULER = "scheduler"
    SUSPENDED = "suspended"
    STARTING = "starting"
    CONTROLLER = "controller"
    OLD_VALUE = "old-value"  # A retry changed a parameter that it used, and kept its result.
    # Nothing is wrong.
    RUNNING = "running"
    SUCCEEDED = "succeeded"


class Finding(Struct, rename="camel", kw_only=True):
    """One cause, put into words for a reader."""

    kind: Kind
    name: str  # The step's path, or the workflow's name.
    node_id: str = ""  # Empty for the workflow itself, and for a step that has no node yet.
    summary: str  # It follows the name: "failed with exit code 1".
    details: list[str] = []
    alike: int = 0  # How many more items or calls of the same step have this summary.
    pod: str = ""  # The step whose log may say more,
    container: str = ""  # and its container.
    log: list[str] = []  # The end of that log. `service.why` reads it.


class Explanation(Struct, rename="camel", kw_only=True):
    name: str  # What was asked about.
    phase: str  # Empty for a step that has no node.
    causes: list[Finding]  # The most telling first. There is at least one.
    more: int = 0  # How many causes were left out.
