"""How long finished things are kept."""

import re

from tiphys.expressions.durations import parse_duration
from tiphys.spec.times import to_seconds
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import COMPLETED, Phase


def parse_ttl(text: str) -> float:
    """A lifetime in the controller's settings: Go's duration, or days such as `30d`. "" is 0."""
    if re.fullmatch(r"[0-9]{1,6}d", text):
        return int(text[:-1]) * 86400
    return parse_duration(text) if text else 0


def expiry_of(workflow: Workflow) -> float | None:
    """When the `ttlStrategy` of a finished workflow ends, in Unix seconds."""
    status, stored = workflow.status, workflow.status.stored_workflow_template_spec
    strategy = workflow.spec.ttl_strategy or (stored.ttl_strategy if stored else None)
    if strategy is None or status.phase not in COMPLETED or not status.finished_at:
        return None
    seconds = {
        Phase.SUCCEEDED: strategy.seconds_after_success,
        Phase.FAILED: strategy.seconds_after_failure,
    }.get(status.phase)
    if seconds is None:
        seconds = strategy.seconds_after_completion
    return None if seconds is None else to_seconds(status.finished_at) + seconds
