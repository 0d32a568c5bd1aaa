"""When a suspend step goes on by itself."""

from tiphys.engine.errors import AUTHOR_ERRORS
from tiphys.engine.values.numbers import seconds
from tiphys.expressions.tags import substitute
from tiphys.operations.steering import awaits_resume
from tiphys.operations.written import Written
from tiphys.spec.times import to_seconds
from tiphys.spec.types.status import Node


def duration_of(written: Written, node: Node) -> str:
    """With the parameters that it names. Empty if the step waits for someone to resume it."""
    template = written.in_force(node)
    if not (template and template.suspend and (duration := template.suspend.duration)):
        return ""
    given = {"workflow": written.spec.arguments, "inputs": node.inputs}
    variables = {
        f"{root}.parameters.{parameter.name}": parameter.value
        for root, values in given.items()
        for parameter in (values.parameters if values else ())
        if parameter.value is not None
    }
    try:
        return substitute(duration, variables)
    except AUTHOR_ERRORS:
        return duration


def awaits_person(written: Written, node: Node) -> bool:
    return awaits_resume(node) and not duration_of(written, node)


def resume_time(written: Written, node: Node) -> float | None:
    """None if it has no duration, or one with a tag that the parameters do not resolve."""
    if not (node.started_at and (duration := duration_of(written, node))):
        return None
    try:
        return to_seconds(node.started_at) + seconds(duration, "duration")
    except AUTHOR_ERRORS:
        return None
