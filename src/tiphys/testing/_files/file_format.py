"""The fields of a test file, version 1. A field that takes several forms is read in `suite`."""

from typing import Any

from tiphys.spec.types.base import Frozen

API_VERSION = "tiphys.io/v1"
KIND = "WorkflowTest"


class Setting(Frozen, frozen=True):
    """What a file gives for all its tests, and a test may add to or replace."""

    files: list[str] = []
    workflow: str = ""
    entrypoint: str = ""
    parameters: dict[str, Any] = {}
    artifacts: dict[str, Any] = {}
    steps: dict[str, Any] = {}
    start_time: str = ""
    seed: int | None = None
    strict: bool | None = None


class File(Setting, frozen=True):
    api_version: str = ""
    kind: str = ""
    tests: list[Any] = []


class Case(Setting, frozen=True):
    name: str = ""
    stop_after: Any = None
    terminate_after: Any = None
    expect: Any = None


class Timed(Frozen, frozen=True):
    duration: Any = None


class Succeeding(Timed, frozen=True):
    result: Any = None
    outputs: dict[str, Any] = {}
    artifacts: dict[str, Any] = {}


class Erring(Timed, frozen=True):
    message: str | None = None


class Failing(Succeeding, frozen=True):
    exit_code: int | None = None
    container: str | None = None
    message: str | None = None


class Expectation(Frozen, frozen=True):
    phase: Any = None
    message: Any = None
    elapsed: Any = None
    max_parallel: Any = None
    outputs: dict[str, Any] = {}
    artifacts: dict[str, Any] = {}
    order: list[str] = []
    steps: dict[str, Any] = {}


class StepExpectation(Frozen, frozen=True):
    phase: Any = None
    count: Any = None
    attempts: Any = None
    message: Any = None
    inputs: dict[str, Any] = {}
    outputs: dict[str, Any] = {}
    artifacts: dict[str, Any] = {}
    input_artifacts: dict[str, Any] = {}
    result: Any = None
    exit_code: Any = None
    command: Any = None
    log: Any = None
    started: Any = None
    elapsed: Any = None
