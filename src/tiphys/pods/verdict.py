"""How a step ended, from how its containers did. Every runner asks here, so they all agree."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from tiphys.base.errors import InvalidStep
from tiphys.pods.build import WAIT
from tiphys.ports.runner import STEP_GONE, ContainerReport, StepReport
from tiphys.spec.causes import as_stored, exited, other_cause
from tiphys.spec.types.cause import NO_CAUSE, Cause, Reason
from tiphys.spec.types.status import Phase

OWN_FAILURE = 64  # The exit code of Argo's executor when the fault is not the command's.
KILLED = 137
TERMINATED = 143

# "staging" fetches the inputs and "wait" saves the outputs. "restartable" is Kubernetes' own kind
# of sidecar, an init container with `restartPolicy: Always`, whose exit decides nothing.
Role = Literal["staging", "init", "main", "wait", "sidecar", "restartable"]

# Argo's order of blame. A failure of Tiphys's own containers is an error.
_PHASES = {
    "staging": Phase.ERROR,
    "init": Phase.FAILED,
    "main": Phase.FAILED,
    "wait": Phase.ERROR,
    "sidecar": Phase.FAILED,
}
_BLAME = list(_PHASES)


class Exit(NamedTuple):
    container: str
    role: Role
    code: int
    message: str = ""
    kube_reason: str = "Error"
    was_stopped: bool = False  # It was told to end.

    @property
    def cause(self) -> Cause:
        if not self.code:
            return NO_CAUSE
        return exited(self.container, self.code, self.message, self.kube_reason)


class Verdict(NamedTuple):
    phase: str
    cause: Cause = NO_CAUSE

    def report(self, node_id: str, **fields: Any) -> StepReport:
        return StepReport(node_id=node_id, **self._wording(), **fields)

    def container_report(self, exit_code: str | None = None) -> ContainerReport:
        return ContainerReport(exit_code=exit_code, **self._wording())

    def _wording(self) -> dict[str, Any]:
        cause = self.cause
        return {"phase": self.phase, "message": cause.message, "cause": as_stored(cause)}


SUCCEEDED = Verdict(Phase.SUCCEEDED)
GONE = Verdict(Phase.ERROR, Cause(Reason.POD_DELETED, STEP_GONE))
PAST_DEADLINE = Verdict(
    Phase.FAILED,
    Cause(Reason.DEADLINE, "Pod was active on the node longer than the specified deadline"),
)


def errored(message: str) -> Verdict:
    """The step could not be started, followed or collected."""
    return Verdict(Phase.ERROR, other_cause(message))


def of_error(error: Exception) -> Verdict:
    reason = Reason.INVALID if isinstance(error, InvalidStep) else Reason.OTHER
    return Verdict(Phase.ERROR, Cause(reason, str(error)))


def unsaved_outputs(error: str) -> Exit:
    """As Argo's `wait` container ends, whether or not this step has one."""
    return Exit(WAIT, "wait", OWN_FAILURE, error)


def verdict_of(exits: Iterable[Exit], unfinished: Verdict | None = None) -> Verdict:
    """`unfinished` is how the step ends because a container that it needs has no exit.

    Of two exits that are equally to blame, the first is named.
    """
    blamed = min(filter(_fails_step, exits), key=_blame, default=None)
    if blamed is None or (unfinished and blamed.role in ("wait", "sidecar")):
        return unfinished or SUCCEEDED
    return Verdict(_PHASES[blamed.role], blamed.cause)


def container_report(ended: Exit) -> ContainerReport:
    """For one container of a container set."""
    phase = {0: Phase.SUCCEEDED, OWN_FAILURE: Phase.ERROR}.get(ended.code, Phase.FAILED)
    return Verdict(phase, ended.cause).container_report(str(ended.code))


def follows_another(code: int) -> bool:
    """In a container set, those that waited for the one at fault, or were ended with it."""
    return code in (OWN_FAILURE, TERMINATED)


def _fails_step(ended: Exit) -> bool:
    if ended.role == "sidecar":  # As in Argo, only one that fails by itself.
        return not ended.was_stopped and ended.code not in (0, KILLED, TERMINATED)
    return ended.code != 0 and ended.role != "restartable"


def _blame(ended: Exit) -> tuple[int, bool]:
    return _BLAME.index(ended.role), ended.was_stopped or follows_another(ended.code)
