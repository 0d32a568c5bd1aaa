"""The root causes of a failure: down through the nodes that only inherited it."""

import re
from collections.abc import Iterator, Sequence

from tiphys.engine.templates.boundary import FAILED_FAST
from tiphys.explain.answer import Cause, Kind
from tiphys.explain.survey import Survey
from tiphys.spec.types.status import STEP_TYPES, UNSUCCESSFUL, Node, NodeType, Phase

# Argo 3 leaves the container's name out.
_EXIT = re.compile(r"(?:([\w.-]+): )?(\w+) \(exit code (-?\d+)\)(?:: (.*))?", re.DOTALL)
_STOPPED = re.compile(r"(?:workflow shutdown with strategy:\s+|Stopped with strategy ')(\w+)")
_DEADLINE = re.compile(
    "Step exceeded its deadline|longer than the specified deadline|^timeout$"
    "|retry exceeded workflow deadline|Max duration limit exceeded"
)
_EVICTED = re.compile(
    "[Ee]vict|node was low on resource|node had condition|[Pp]reempt|node shutdown"
    "|ephemeral local storage|EmptyDir volume|Pod was rejected"
)
_INHERITED = re.compile(f"child '.*' failed|step group deemed errored|{FAILED_FAST}|$")
_EXIT_CODES = {
    "126": "By convention, the command could not be executed.",
    "127": "By convention, the command was not found.",
    "137": "That is SIGKILL, which the kernel sends when memory runs out.",
    "139": "That is SIGSEGV: the program crashed.",
    "143": "That is SIGTERM: something told it to stop.",
}
_OWN_FAILURE = "64"  # The executor's exit code.
_OWN_CONTAINERS = {"init": "could not get its inputs", "wait": "could not save its outputs"}


def root_causes(survey: Survey, failed: Sequence[Node]) -> list[Cause]:
    found: list[tuple[Node, Node | None]] = []
    work: list[tuple[Node, Node | None]] = [(node, None) for node in reversed(failed)]
    seen = set()
    while work:
        node, retry = work.pop()
        if node.id in seen:
            continue
        seen.add(node.id)
        if inner := _inherited_from(survey, node):
            retry = node if node.type == NodeType.RETRY else retry
            work.extend((member, retry) for member in reversed(inner))
        else:
            found.append((node, retry))
    # The first to fail is the likeliest to have brought the others down.
    found.sort(key=lambda each: each[0].finished_at or "~")
    notes: dict[str, str] = {}
    causes = []
    for node, retry in found:
        causes.append(cause := describe_failure(survey, node))
        if retry is not None:
            if retry.id not in notes:
                notes[retry.id] = _about_attempts(survey, retry)
            cause.details.append(notes[retry.id])
    return causes


def describe_failure(survey: Survey, node: Node) -> Cause:
    message = node.message
    if stopped := _STOPPED.search(message):
        return survey.cause(node, Kind.STOPPED, f"was ended by {shutdown_in_words(stopped[1])}")
    if _DEADLINE.search(message):
        cause = survey.cause(node, Kind.DEADLINE, "ran out of time", [message])
        cause.details.extend(_time_limits(survey, node))
        return survey.with_log(cause, node)
    if ended := _EXIT.fullmatch(message):
        return _describe_exit(survey, node, *ended.groups(""))
    if node.type == NodeType.POD and _EVICTED.search(message):
        host = f" from {node.host_node_name}" if node.host_node_name else ""
        cause = survey.cause(node, Kind.EVICTED, f"was evicted{host}", [message])
        return survey.with_log(cause, node)
    if message.startswith("pod deleted"):
        summary = "lost its pod, which was deleted before it ended"
        return survey.with_log(survey.cause(node, Kind.LOST, summary, [message]), node)
    is_step = node.type in STEP_TYPES or node.type in (NodeType.SUSPEND, NodeType.CONTAINER)
    if is_step and node.phase == Phase.FAILED:
        cause = survey.cause(node, Kind.FAILED, f"failed: {message}" if message else "failed")
    else:
        verb = "could not start" if node.type == NodeType.SKIPPED else "ended with an error"
        cause = survey.cause(node, Kind.ERROR, f"{verb}: {message}" if message else verb)
    return survey.with_log(cause, node)


def shutdown_in_words(strategy: str) -> str:
    return f"a request to {strategy.lower()} the workflow"


def _describe_exit(
    survey: Survey, node: Node, container: str, reason: str, code: str, said: str
) -> Cause:
    container = container or "main"
    where = "" if container == "main" or node.type != NodeType.POD else f" in {container}"
    if reason == "OOMKilled":
        cause = survey.cause(node, Kind.OUT_OF_MEMORY, f"ran out of memory{where}", [node.message])
    elif container in _OWN_CONTAINERS and node.phase == Phase.ERROR:
        summary = f"{_OWN_CONTAINERS[container]}: {said or node.message}"
        cause = survey.cause(node, Kind.ERROR, summary)
        # An output that is missing is the command's doing.
        container = "main" if container == "wait" else container
    else:
        summary = f"failed with exit code {code}{where}"
        cause = survey.cause(node, Kind.FAILED, summary, [said, _EXIT_CODES.get(code, "")])
    return survey.with_log(cause, node, container)


def _time_limits(survey: Survey, node: Node) -> Iterator[str]:
    if limit := survey.spec.active_deadline_seconds:
        yield f"The workflow has activeDeadlineSeconds: {limit}."
    if template := survey.written.template_of(node):
        retry = template.retry_strategy
        limits = {
            "activeDeadlineSeconds": template.active_deadline_seconds,
            "timeout": template.timeout,
            "pendingTimeout": template.pending_timeout,
            "backoff.maxDuration": retry and retry.backoff and retry.backoff.max_duration,
        }
        yield from (f"Its template has {key}: {value}." for key, value in limits.items() if value)


def _about_attempts(survey: Survey, retry: Node) -> str:
    attempts = survey.attempts(retry)
    count = "the only attempt" if len(attempts) == 1 else f"the last of {len(attempts)} attempts"
    reason = "" if retry.message in ("", attempts[-1].message) else f": {retry.message}"
    return f"This was {count} at {survey.path(retry)}{reason}."


def _inherited_from(survey: Survey, node: Node) -> list[Node]:
    """Nothing if the failure is the node's own."""
    failed = [member for member in survey.members(node) if member.phase in UNSUCCESSFUL]
    if node.type == NodeType.POD:
        # Containers that only waited for the one at fault end with the executor's code.
        exits = ((each, _EXIT.fullmatch(each.message)) for each in failed)
        own = [each for each, ended in exits if ended and ended[3] not in (_OWN_FAILURE, "143")]
        return own if _EXIT.match(node.message) else []
    is_inherited = node.type != NodeType.RETRY and _INHERITED.match(node.message)
    return survey.unforgiven(node) or (failed if is_inherited else [])
