"""The controller's log: a line for each change of phase and each fault, and none while idle."""

import logging
from collections.abc import Callable

from tiphys.base.errors import PortError
from tiphys.base.log_throttle import LogThrottle
from tiphys.listeners.transitions import TransitionListener
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import STEP_TYPES, UNSUCCESSFUL, Node

log = logging.getLogger(__name__)


class PhaseLog(TransitionListener):
    def __init__(self, clock: Callable[[], float]) -> None:
        super().__init__()
        self._log_throttle = LogThrottle(clock)

    def workflow_entered(self, workflow: Workflow, before: str) -> None:
        status = workflow.status
        log.info("Workflow %s", status.phase, extra=_fields(workflow.metadata, status.message))

    def node_entered(self, workflow: Workflow, node: Node, before: str) -> None:
        is_news = node.phase in UNSUCCESSFUL and node.type in STEP_TYPES
        if log.isEnabledFor(level := logging.INFO if is_news else logging.DEBUG):
            fields = _fields(workflow.metadata, node.message) | {"node": node.name}
            log.log(level, "Node %s", node.phase, extra=fields)

    def fault(self, workflow: ObjectMeta | None, error: BaseException) -> None:
        if not self._log_throttle.is_due(workflow.uid if workflow else "", repr(error)):
            return
        fields = _fields(workflow, "") if workflow else {}
        if isinstance(error, PortError):
            log.warning("%s", error, extra=fields)
        else:
            log.error("A fault in Tiphys: %r", error, exc_info=error, extra=fields)


def _fields(workflow: ObjectMeta, reason: str) -> dict[str, str]:
    fields = {"namespace": workflow.namespace, "workflow": workflow.name}
    return fields | {"reason": reason} if reason else fields
