"""What a test can make one attempt at a step do."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TypeAlias

from tiphys.testing._errors import faulty
from tiphys.testing._values import Duration, to_duration


@dataclass(frozen=True, kw_only=True)
class _Timed:
    duration: Duration | None = None  # On the virtual clock. No time at all unless it is given.

    def __post_init__(self) -> None:
        if self.duration is not None:
            to_duration(self.duration)

    @property
    def _seconds(self) -> float:
        return to_duration(self.duration or 0)


@dataclass(frozen=True, kw_only=True)
class _WithOutputs(_Timed):
    result: object = None  # What it prints.
    outputs: Mapping[str, object] = field(default_factory=dict)  # Its output parameters.
    artifacts: Mapping[str, object] = field(default_factory=dict)  # Text, bytes or a Path.

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.outputs, Mapping) and isinstance(self.artifacts, Mapping)):
            raise faulty("outputs and artifacts must map names to values")


@dataclass(frozen=True, kw_only=True)
class Succeed(_WithOutputs):
    """The step succeeds. A suspend step is resumed."""


@dataclass(frozen=True)
class Fail(_WithOutputs):
    """The step's command exits with a code other than 0. A suspend step is stopped."""

    exit_code: int = 1
    _: KW_ONLY
    message: str = ""
    container: str = ""  # The init container or sidecar that exits so, in place of the command.

    def __post_init__(self) -> None:
        super().__post_init__()
        if type(self.exit_code) is not int or not 0 < self.exit_code < 256:
            raise faulty(f"the exit code of a failure is from 1 to 255, not {self.exit_code!r}")


@dataclass(frozen=True)
class Error(_Timed):
    """The step ends in the phase Error, as when its pod is deleted."""

    message: str = "pod deleted"


@dataclass(frozen=True, kw_only=True)
class Evict(_Timed):
    """The step's host runs short of memory, and evicts it."""


@dataclass(frozen=True, kw_only=True)
class Real(_Timed):
    """The step runs on this machine, as under `tiphys run`."""


Scripted: TypeAlias = Succeed | Fail | Error | Evict
Function: TypeAlias = Callable[..., object]
Behavior: TypeAlias = Scripted | Real | Function


def is_behavior(value: object) -> bool:
    """A class is callable too, but `Fail` is only a slip for `Fail()`."""
    return isinstance(value, Scripted | Real) or (callable(value) and not isinstance(value, type))
