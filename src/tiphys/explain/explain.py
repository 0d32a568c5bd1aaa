"""Answers "why?" for a workflow or one of its steps, in time linear in the number of nodes."""

from collections.abc import Sequence

from tiphys.base.errors import NotFound
from tiphys.explain.answer import Explanation, Finding, Kind
from tiphys.explain.failures import failed_roots, root_causes, shutdown_in_words
from tiphys.explain.indexed_run import IndexedRun, is_active
from tiphys.explain.sharing import add_sharing
from tiphys.explain.skips import describe_skip, explain_omission
from tiphys.explain.unstarted import Unstarted, path_of_unstarted
from tiphys.explain.waits import Waits
from tiphys.operations.old_values import describe_old_value, old_values
from tiphys.operations.written import find_nodes
from tiphys.spec.cause_reader import cause_of
from tiphys.spec.names import template_of
from tiphys.spec.problems import did_you_mean
from tiphys.spec.types.cause import Reason
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import COMPLETED, FINISHED, UNSUCCESSFUL, Node, Phase, is_reused
from tiphys.spec.types.template import WorkflowStep, with_inline

MOST_CAUSES = 10
# What is merely under way, or was cut short by something else, says the least.
_LAST = {Kind.PARALLELISM: 1, Kind.STARTING: 2, Kind.RUNNING: 3, Kind.STOPPED: 3}


def explain(
    workflow: Workflow, node: str = "", *, now: float, others: Sequence[Workflow] | None = None
) -> Explanation:
    """`node` is whatever `find_nodes` takes, or a step that has no node yet. Raises NotFound.

    `others` are unfinished workflows, with or without nodes, among which to find a lock's holders.
    """
    run = IndexedRun(workflow, now, others)
    if not node:
        name, phase = workflow.metadata.name, workflow.status.phase or Phase.PENDING
        findings = _of_workflow(run) + _of_old_values(run, None)
    elif nodes := find_nodes(workflow, node):
        name = run.path(nodes[0]) if len(nodes) == 1 else node
        phase, findings = _of_nodes(run, nodes, node)
        findings += _of_old_values(run, nodes)
    else:
        name, phase, findings = node, "", _of_step_without_node(run, node)
    findings = _grouped(run, findings)
    add_sharing(run, findings, of_workflow=not node)
    findings.sort(key=lambda finding: -1 if finding.name == name else _LAST.get(finding.kind, 0))
    more = max(len(findings) - MOST_CAUSES, 0)
    return Explanation(name=name, phase=phase, causes=findings[:MOST_CAUSES], more=more)


def _of_workflow(run: IndexedRun) -> list[Finding]:
    workflow = run.workflow
    phase, message = workflow.status.phase, workflow.status.message
    if phase == Phase.SUCCEEDED:
        stubs = [each for each in run.nodes.values() if cause_of(each).reason == Reason.STUBBED]
        note = f"These were stubbed, and did not run: {run.listed(stubs)}." if stubs else ""
        return [run.finding(None, Kind.SUCCEEDED, "succeeded", [note])]
    if phase in UNSUCCESSFUL:
        return _of_failed_workflow(run)
    waits = Waits(run)
    if not any(map(is_active, run.roots)):
        cause = cause_of(workflow.status)
        if cause.reason == Reason.LOCK:
            return [waits.holders.describe_wait(None, cause.lock)]
        if cause.reason == Reason.POSTPONED:
            return [waits.holders.describe_postponement()]
    findings = waits.below(run.roots)
    if workflow.spec.suspend:
        findings.insert(0, run.finding(None, Kind.SUSPENDED, "waits to be resumed"))
    if phase and message and not findings:
        return [run.finding(None, Kind.STARTING, f"waits: {message}")]
    summary = "waits for the controller" if phase else "has not been taken up by a controller"
    return findings or [run.finding(None, Kind.CONTROLLER, summary)]


def _of_failed_workflow(run: IndexedRun) -> list[Finding]:
    workflow = run.workflow
    message, findings = workflow.status.message, root_causes(run, failed_roots(run))
    is_stopped = cause_of(workflow.status).reason == Reason.SHUTDOWN
    if workflow.spec.shutdown and (is_stopped or not findings):
        summary = f"was ended by {shutdown_in_words(workflow.spec.shutdown)}"
        findings.insert(0, run.finding(None, Kind.STOPPED, summary))
    return findings or [
        run.finding(None, Kind.ERROR, f"failed: {message}" if message else "failed")
    ]


def _of_nodes(run: IndexedRun, nodes: list[Node], asked: str) -> tuple[str, list[Finding]]:
    """Of a loop's items, those that succeeded matter only if all did."""
    failed = [node for node in nodes if node.phase in UNSUCCESSFUL]
    findings = root_causes(run, failed)
    if unfinished := [node for node in nodes if node.phase not in FINISHED]:
        waits = Waits(run)
        findings += waits.of_unstarted(_unstarted_named(run, waits, asked))
        findings += waits.below(filter(is_active, unfinished))
        idle = run.finding(unfinished[0], Kind.CONTROLLER, "waits for the controller")
        return unfinished[0].phase, findings or [idle]
    if failed:
        return failed[0].phase, findings
    findings = explain_omission(run, [node for node in nodes if node.phase == Phase.OMITTED])
    findings += [describe_skip(run, node) for node in nodes if node.phase == Phase.SKIPPED]
    succeeded = [_describe_success(run, n) for n in nodes if n.phase == Phase.SUCCEEDED]
    return Phase.SUCCEEDED if succeeded else nodes[0].phase, findings + succeeded


def _describe_success(run: IndexedRun, node: Node) -> Finding:
    cached = node.memoization_status
    note = f"It did not run: {cached.cache_name} had {cached.key}." if cached and cached.hit else ""
    if is_reused(node):
        note = f"It keeps an earlier run's result ({node.message})."
    elif cause_of(node).reason in (Reason.CACHED, Reason.STUBBED):
        note = f"It did not run. {node.message}."
    elif node.cache_miss:
        note = f"It ran because {node.cache_miss}."
    return run.finding(node, Kind.SUCCEEDED, "succeeded", [note])


def _of_old_values(run: IndexedRun, asked: list[Node] | None) -> list[Finding]:
    """A retry changed a parameter, and kept these steps all the same."""
    nodes = run.nodes.values()
    inner = (each for node in asked or () for each in run.with_contents(node))
    return [
        run.finding(node, Kind.OLD_VALUE, f"ran with {describe_old_value(*pair)}")
        for node in (nodes if asked is None else inner)
        for pair in old_values(node).items()
    ]


def _of_step_without_node(run: IndexedRun, asked: str) -> list[Finding]:
    name = asked.partition("(")[0]
    callers = _callers(run)
    if name.rpartition(".")[2] not in callers:
        known = [*callers, *(node.display_name for node in run.nodes.values())]
        hint = did_you_mean(asked, known)
        raise NotFound(f"workflow {run.workflow.metadata.name} has no step {asked}. {hint}".strip())
    has_ended = run.workflow.status.phase in COMPLETED
    waits = Waits(run)
    if not has_ended and (unstarted := _unstarted_named(run, waits, name)):
        return waits.of_unstarted(unstarted)
    # It lies in a template that was not called. The nearest step that would have says why.
    own = run.finding(None, Kind.NOT_REACHED, f"{'was not' if has_ended else 'is not yet'} reached")
    own.name = asked
    by_step: dict[str, list[Node]] = {}
    for node in run.nodes.values():
        if node.phase in (Phase.SKIPPED, Phase.OMITTED):
            by_step.setdefault(node.display_name.partition("(")[0], []).append(node)
    due: dict[str, list[Unstarted]] = {}
    for boundary in filter(is_active, run.nodes.values()):
        for step, each in waits.unstarted(boundary).items():
            due.setdefault(step, []).append(each)
    outer = list(callers[name.rpartition(".")[2]])
    seen = set(outer)
    for caller in outer:
        if caller in by_step:
            return [own, *_of_nodes(run, by_step[caller], caller)[1]]
        if caller in due:
            own.kind, own.summary = Kind.DEPENDENCY, f"waits for {caller} to begin"
            return [own, *waits.of_unstarted(due[caller])]
        outer.extend(further := callers[caller] - seen)
        seen |= further
    return [own, *_of_workflow(run)]


def _unstarted_named(run: IndexedRun, waits: Waits, asked: str) -> list[Unstarted]:
    name = asked.rpartition(".")[2]
    found = (waits.unstarted(node).get(name) for node in run.nodes.values() if is_active(node))
    return [each for each in found if each and asked in (name, path_of_unstarted(run, each))]


def _callers(run: IndexedRun) -> dict[str, set[str]]:
    """For the name of each step: the names of the steps that call the template that it is in."""
    written = run.written
    templates = [*written.spec.templates, *run.workflow.status.stored_templates.values()]
    calls: dict[str | int, set[str]] = {}
    steps: list[tuple[str | int, WorkflowStep]] = []
    for template in with_inline(templates):
        for step in written.members(template).values():
            steps.append((template.name or id(template), step))
            called: str | int = step.template_name
            if step.inline is not None:
                called = step.inline.name or id(step.inline)
            calls.setdefault(called, set()).add(step.name)
    callers: dict[str, set[str]] = {}
    for owner, step in steps:
        callers.setdefault(step.name, set()).update(calls.get(owner, ()))
    return callers


def _grouped(run: IndexedRun, findings: list[Finding]) -> list[Finding]:
    """A thousand items that fail alike are one cause."""
    groups: dict[tuple[str, str], Finding] = {}
    seen = set()
    for finding in findings:
        if (finding.name, finding.summary) in seen:
            continue
        seen.add((finding.name, finding.summary))
        node = run.nodes.get(finding.node_id)
        step = (node.display_name.partition("(")[0] if node else finding.name).rpartition(".")[2]
        is_wait = finding.kind in (Kind.PARALLELISM, Kind.STOPPED) and node is None
        key = ("" if is_wait else f"{step}/{template_of(node) if node else ''}", finding.summary)
        if key in groups:
            groups[key].alike += 1
        else:
            groups[key] = finding
    return list(groups.values())
