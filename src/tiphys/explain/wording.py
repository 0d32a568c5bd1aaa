"""An explanation as lines of plain text."""

from tiphys.explain.answer import Explanation, Finding
from tiphys.spec.problems import printable


def heading_of(finding: Finding) -> str:
    alike = f" (and {finding.alike:,} more like it)" if finding.alike else ""
    return printable(f"{finding.name} {finding.summary}{alike}")


def body_of(finding: Finding) -> list[str]:
    details = [f"  {line}" for detail in finding.details for line in detail.splitlines()]
    log = [f"  | {line.rstrip()}" for line in finding.log]
    return [printable(line) for line in (*details, *log)]


def as_text(explanation: Explanation) -> str:
    lines = [
        line for finding in explanation.causes for line in (heading_of(finding), *body_of(finding))
    ]
    return "\n".join([*lines, f"and {explanation.more:,} more"] if explanation.more else lines)
