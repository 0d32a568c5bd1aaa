"""Where a workflow's time went."""

from collections import defaultdict

from tiphys.cli.render import text
from tiphys.expressions.durations import in_words
from tiphys.spec.names import template_of
from tiphys.spec.reuse import Placements, read_placements
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import STEP_TYPES


def describe_times(workflow: Workflow) -> str:
    status, times = workflow.status, defaultdict[str, list[float]](list)
    for node in status.nodes.values():
        if node.type in STEP_TYPES and node.started_at:
            times[template_of(node)].append(text.elapsed(node.started_at, node.finished_at))
    fields: list[tuple[str, object]] = [
        ("Name:", workflow.metadata.name),
        ("Status:", status.phase or "Pending"),
        ("Duration:", in_words(text.elapsed(status.started_at, status.finished_at))),
    ]
    if placements := read_placements(workflow.metadata.annotations):
        fields += _of_workers(placements)
    rows = [
        (name or "(inline)", f"{len(each):,}", f"{sum(each):,.0f} s", f"{max(each):,.0f} s")
        for name, each in sorted(times.items(), key=lambda item: -sum(item[1]))
    ]
    heading = ("TEMPLATE", "STEPS", "IN ALL", "LONGEST")
    return f"{text.fields(fields)}\n\n{text.table([heading, *rows])}"


def _of_workers(placements: Placements) -> list[tuple[str, object]]:
    use = placements.use
    busy = f", busy {min(use.busy / use.ready, 1):.0%} of their time" if use.ready else ""
    return [
        ("Workers:", f"{use.workers:,}{busy}"),
        ("Steps in workers:", f"{use.steps:,}"),
        ("Time saved:", f"{use.saved:,.0f} s of starting pods, over all steps"),
    ]
