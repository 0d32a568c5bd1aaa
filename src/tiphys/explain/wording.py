"""An explanation as lines of plain text."""

from tiphys.explain.answer import Cause, Explanation
from tiphys.spec.problems import printable


def heading_of(cause: Cause) -> str:
    alike = f" (and {cause.alike:,} more like it)" if cause.alike else ""
    return printable(f"{cause.name} {cause.summary}{alike}")


def body_of(cause: Cause) -> list[str]:
    details = [f"  {line}" for detail in cause.details for line in detail.splitlines()]
    log = [f"  | {line.rstrip()}" for line in cause.log]
    return [printable(line) for line in (*details, *log)]


def as_text(explanation: Explanation) -> str:
    lines = [line for cause in explanation.causes for line in (heading_of(cause), *body_of(cause))]
    return "\n".join([*lines, f"and {explanation.more:,} more"] if explanation.more else lines)
