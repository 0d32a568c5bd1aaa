"""The plan of a switch, for its user to read."""

from tiphys.migration.plan import Stage


def describe_plan(stages: list[Stage]) -> str:
    lines = ["The plan:"]
    for number, stage in enumerate(stages, start=1):
        lines.append(f"  {number}. {stage.title}")
        lines += [f"     - {change.describe()}" for change in stage.changes]
    return "\n".join(lines)
