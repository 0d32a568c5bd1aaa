"""The root causes of a failure: down through the nodes that only inherited it."""

from collections.abc import Iterator, Sequence

from tiphys.explain.answer import Finding, Kind
from tiphys.explain.indexed_run import IndexedRun
from tiphys.pods.verdict import follows_another
from tiphys.spec.cause_reader import cause_of, termination_message
from tiphys.spec.types.cause import NO_CAUSE, Cause, Reason
from tiphys.spec.types.status import STEP_TYPES, UNSUCCESSFUL, Node, NodeType, Phase

_INHERITED = (NO_CAUSE.reason, Reason.CHILD_FAILED, Reason.CHILD_ERRORED, Reason.FAIL_FAST)
_EXIT_CODES = {
    126: "By convention, the command could not be executed.",
    127: "By convention, the command was not found.",
    137: "That is SIGKILL, which the kernel sends when memory runs out.",
    139: "That is SIGSEGV: the program crashed.",
    143: "That is SIGTERM: something told it to stop.",
}
_OWN_CONTAINERS = {"init": "could not get its inputs", "wait": "could not save its outputs"}


def failed_roots(run: IndexedRun) -> list[Node]:
    """Of the entrypoint and the exit handler, which decide how a workflow ends."""
    name = run.workflow.metadata.name
    roots = (run.named.get(name), run.named.get(f"{name}.onExit"))
    return [node for node in roots if node and node.phase in UNSUCCESSFUL]


def own_failures(run: IndexedRun, failed: Sequence[Node]) -> list[tuple[Node, Node | None]]:
    """Each node whose failure is its own, with the Retry that it lies in."""
    found: list[tuple[Node, Node | None]] = []
    work: list[tuple[Node, Node | None]] = [(node, None) for node in reversed(failed)]
    seen = set()
    while work:
        node, retry = work.pop()
        if node.id in seen:
            continue
        seen.add(node.id)
        if inner := _inherited_from(run, node):
            retry = node if node.type == NodeType.RETRY else retry
            work.extend((member, retry) for member in reversed(inner))
        else:
            found.append((node, retry))
    # The first to fail is the likeliest to have brought the others down.
    return sorted(found, key=lambda each: each[0].finished_at or "~")


def root_causes(run: IndexedRun, failed: Sequence[Node]) -> list[Finding]:
    notes: dict[str, str] = {}
    findings = []
    for node, retry in own_failures(run, failed):
        findings.append(finding := describe_failure(run, node))
        if retry is not None:
            if retry.id not in notes:
                notes[retry.id] = _about_attempts(run, retry)
            finding.details.append(notes[retry.id])
    return findings


def describe_failure(run: IndexedRun, node: Node) -> Finding:
    cause, message = cause_of(node), node.message
    if cause.reason == Reason.SHUTDOWN:
        summary = f"was ended by {shutdown_in_words(cause.strategy)}"
        return run.finding(node, Kind.STOPPED, summary)
    if cause.reason == Reason.DEADLINE:
        finding = run.finding(node, Kind.DEADLINE, "ran out of time", [message])
        finding.details.extend(_time_limits(run, node))
        return run.with_log(finding, node)
    if cause.reason == Reason.EXITED:
        return _describe_exit(run, node, cause)
    if cause.reason == Reason.EVICTED and node.type == NodeType.POD:
        host = f" from {node.host_node_name}" if node.host_node_name else ""
        finding = run.finding(node, Kind.EVICTED, f"was evicted{host}", [message])
        return run.with_log(finding, node)
    if cause.reason == Reason.POD_DELETED:
        summary = "lost its pod, which was deleted before it ended"
        return run.with_log(run.finding(node, Kind.LOST, summary, [message]), node)
    is_step = node.type in STEP_TYPES or node.type in (NodeType.SUSPEND, NodeType.CONTAINER)
    if is_step and node.phase == Phase.FAILED:
        finding = run.finding(node, Kind.FAILED, f"failed: {message}" if message else "failed")
    else:
        verb = "could not start" if node.type == NodeType.SKIPPED else "ended with an error"
        finding = run.finding(node, Kind.ERROR, f"{verb}: {message}" if message else verb)
    return run.with_log(finding, node)


def shutdown_in_words(strategy: str) -> str:
    return f"a request to {strategy.lower()} the workflow"


def _describe_exit(run: IndexedRun, node: Node, cause: Cause) -> Finding:
    container, code, said = cause.container or "main", cause.exit_code, termination_message(cause)
    where = "" if container == "main" or node.type != NodeType.POD else f" in {container}"
    if cause.kube_reason == "OOMKilled":
        finding = run.finding(node, Kind.OUT_OF_MEMORY, f"ran out of memory{where}", [node.message])
    elif container in _OWN_CONTAINERS and node.phase == Phase.ERROR:
        summary = f"{_OWN_CONTAINERS[container]}: {said or node.message}"
        finding = run.finding(node, Kind.ERROR, summary)
        # An output that is missing is the command's doing.
        container = "main" if container == "wait" else container
    else:
        summary = f"failed with exit code {code}{where}"
        finding = run.finding(node, Kind.FAILED, summary, [said, _EXIT_CODES.get(code, "")])
    return run.with_log(finding, node, container)


def _time_limits(run: IndexedRun, node: Node) -> Iterator[str]:
    if limit := run.spec.active_deadline_seconds:
        yield f"The workflow has activeDeadlineSeconds: {limit}."
    if template := run.written.template_of(node):
        retry = template.retry_strategy
        limits = {
            "activeDeadlineSeconds": template.active_deadline_seconds,
            "timeout": template.timeout,
            "pendingTimeout": template.pending_timeout,
            "backoff.maxDuration": retry and retry.backoff and retry.backoff.max_duration,
        }
        yield from (f"Its template has {key}: {value}." for key, value in limits.items() if value)


def _about_attempts(run: IndexedRun, retry: Node) -> str:
    attempts = run.attempts(retry)
    count = "the only attempt" if len(attempts) == 1 else f"the last of {len(attempts)} attempts"
    reason = "" if retry.message in ("", attempts[-1].message) else f": {retry.message}"
    return f"This was {count} at {run.path(retry)}{reason}."


def _inherited_from(run: IndexedRun, node: Node) -> list[Node]:
    """Nothing if the failure is the node's own."""
    failed = [member for member in run.members(node) if member.phase in UNSUCCESSFUL]
    if node.type == NodeType.POD:
        own = [
            each
            for each in failed
            if (ended := cause_of(each)).reason == Reason.EXITED
            and not follows_another(ended.exit_code)
        ]
        return own if cause_of(node).reason == Reason.EXITED else []
    is_inherited = node.type != NodeType.RETRY and cause_of(node).reason in _INHERITED
    return run.unforgiven(node) or (failed if is_inherited else [])
