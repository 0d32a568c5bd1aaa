"""Where a run's time, CPU and memory went. It holds no parameter, message or log of the run."""

from collections import defaultdict

from tiphys.engine.forgiveness import was_daemon
from tiphys.operations.written import path_of
from tiphys.results.critical_path import critical_path
from tiphys.results.requests import RequestReader
from tiphys.results.steps import Cost, Data, RunHead, RunSteps, cost_of, head_of, start_of
from tiphys.spec import keys
from tiphys.spec.names import template_of
from tiphys.spec.reuse import Use, read_placements
from tiphys.spec.times import to_seconds
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import STEP_TYPES, Node, NodeType, Phase, is_cache_hit, is_reused


class StepUse(Cost, frozen=True, kw_only=True):
    name: str
    template: str
    phase: str
    origin: str = ""  # Such as "cached". Empty if it ran in this try.
    cache_miss: str = ""
    start_seconds: float | None = None  # After the start of the run.
    requested_cpus: float | None = None
    requested_memory_bytes: int | None = None
    is_critical: bool = False


class TemplateUse(Data, frozen=True, kw_only=True):
    """Of the steps that ran in this try."""

    name: str
    steps: int
    seconds: float
    longest_seconds: float
    cpu_seconds: float | None = None
    peak_memory_bytes: int | None = None


class Report(Data, frozen=True, kw_only=True):
    run: RunHead
    steps: list[StepUse]
    critical_path: list[str]
    critical_seconds: float
    templates: list[TemplateUse]  # The one that took longest first.
    workers: Use | None = None
    is_of_pods: bool = False  # A peak of memory is then that of a step's largest process.


def report_on(workflow: Workflow, now: float) -> Report:
    steps = RunSteps(workflow)
    requests, started = RequestReader(steps.run.written), workflow.status.started_at
    began = to_seconds(started) if started else 0
    nodes = steps.in_order(filter(_is_step, steps.run.nodes.values()))
    origins = {node.id: steps.origin(node) for node in nodes}
    # A kept step has the figures of the try that ran it. One that never ran here has none.
    costs = {
        node.id: cost_of(node, now) if node.usage or not origins[node.id] else Cost()
        for node in nodes
    }
    ran = {key: cost for key, cost in costs.items() if not origins[key]}
    times = {key: cost.seconds for key, cost in ran.items() if cost.seconds is not None}
    # A daemon ends because the other steps have, so it holds nothing up.
    awaited = (node for node in nodes if node.id in times and not was_daemon(node))
    path = critical_path(steps.run, {node.id: (start_of(node), times[node.id]) for node in awaited})
    critical = set(path)

    def use_of(node: Node) -> StepUse:
        cost, asked = costs[node.id], requests.of(node)
        return StepUse(
            **{field: getattr(cost, field) for field in Cost.__struct_fields__},
            name=path_of(workflow, node),
            template=template_of(node),
            phase=node.phase or Phase.PENDING,
            origin=origins[node.id],
            cache_miss=node.cache_miss,
            start_seconds=round(max(start_of(node) - began, 0), 3) if node.id in times else None,
            requested_cpus=asked.cpus,
            requested_memory_bytes=asked.memory_bytes,
            is_critical=node.id in critical,
        )

    uses = {node.id: use_of(node) for node in nodes}
    placements = read_placements(workflow.metadata.annotations)
    return Report(
        run=head_of(workflow, now),
        steps=list(uses.values()),
        critical_path=[uses[key].name for key in path],
        critical_seconds=round(sum(times[key] for key in path), 3),
        templates=_by_template([uses[key] for key in times]),
        is_of_pods=keys.RUNNER not in workflow.metadata.annotations,
        workers=placements.use if placements else None,
    )


def _is_step(node: Node) -> bool:
    is_leaf = node.type in STEP_TYPES or node.type == NodeType.SUSPEND
    return is_leaf or is_reused(node) or is_cache_hit(node)


def _by_template(steps: list[StepUse]) -> list[TemplateUse]:
    groups = defaultdict[str, list[StepUse]](list)
    for step in steps:
        groups[step.template or "(inline)"].append(step)
    found = []
    for name, group in groups.items():
        times = [each.seconds or 0 for each in group]
        cpu = [each.cpu_seconds for each in group if each.cpu_seconds is not None]
        use = TemplateUse(
            name=name,
            steps=len(group),
            seconds=round(sum(times), 3),
            longest_seconds=max(times),
            cpu_seconds=round(sum(cpu), 3) if cpu else None,
            peak_memory_bytes=max(each.peak_memory_bytes or 0 for each in group) or None,
        )
        found.append(use)
    return sorted(found, key=lambda each: -each.seconds)
