"""The logs of a workflow's pods as one stream, from the runner or else from archived logs."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, suppress
from typing import TypeAlias, cast

from tiphys.base.errors import NotFound
from tiphys.operations.requests import Refused
from tiphys.operations.tries import earlier_try, tries_of
from tiphys.operations.written import Written, listed, spec_in_force
from tiphys.ports.runner import LogLine, Logs
from tiphys.service.backend import LogEntry, LogOptions
from tiphys.service.queued import Put, queued
from tiphys.service.templates import template_of_node
from tiphys.spec import keys
from tiphys.spec.names import pod_name
from tiphys.spec.selectors import parse_selector
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import FINISHED, STEP_TYPES, Node, NodeType, Phase, is_reused
from tiphys.spec.types.template import Template, container_names

# The content of a node's output artifact of that name. Raises NotFound.
ReadOutput: TypeAlias = Callable[[Workflow, Node, str], AsyncGenerator[bytes, None]]

_LONGEST_LINE = 1 << 20
_DRAIN_SECONDS = 2  # How long a finished pod's last lines may hold up those of the next.


class _NotKept(Exception):
    """The log of an earlier try's pod is gone."""


class WorkflowLogs:
    def __init__(self, logs: Logs, read_output: ReadOutput, options: LogOptions) -> None:
        self._logs = logs
        self._read_output = read_output
        self._options = options
        self._selector = parse_selector(options.selector)
        self._is_wanted = line_test(options.grep)

    async def read(self, workflow: Workflow) -> AsyncGenerator[LogEntry, None]:
        """What has been written so far, pod by pod in the order that they started."""
        nodes = self._pods(workflow)
        if self._options.pod and not nodes:
            raise NotFound(_describe_absent(workflow, self._options.pod))
        earlier = earlier_try(workflow.metadata)
        replaced = set(earlier.lost_logs if earlier else ())
        lost = []
        for node in nodes:
            has_pod = node.id not in replaced
            for name in self._containers(workflow, node):
                try:
                    stream = self._entries(workflow, node, name, follow=False, has_pod=has_pod)
                    async with aclosing(stream) as entries:
                        async for entry in entries:
                            yield entry
                except _NotKept:
                    lost.append(node.display_name)
        if lost := list(dict.fromkeys(lost)):
            raise NotFound(
                f"try {tries_of(workflow.metadata).number} has no log of {listed(lost)} any more. "
                "A pod that ran again keeps its earlier log only on one machine, or if archiveLogs "
                "saved it under a key that no later try wrote."
            )

    def follow(self, states: AsyncGenerator[Workflow, None]) -> AsyncGenerator[LogEntry, None]:
        """Every line, until the states end."""
        return queued(lambda put: self._copy_all(states, put))

    async def _copy_all(self, states: AsyncGenerator[Workflow, None], put: Put[LogEntry]) -> None:
        async def copy(workflow: Workflow, node: Node, container: str, *, follow: bool) -> None:
            async with aclosing(self._entries(workflow, node, container, follow=follow)) as entries:
                async for entry in entries:
                    await put(entry)

        seen: set[str] = set()
        live: dict[str, list[asyncio.Task[None]]] = {}
        async with asyncio.TaskGroup() as tasks, aclosing(states):
            async for workflow in states:
                nodes = self._pods(workflow)
                ended = [task for n in nodes if n.phase in FINISHED for task in live.pop(n.id, ())]
                if ended:
                    await asyncio.wait(ended, timeout=_DRAIN_SECONDS)
                for node in nodes:
                    if node.id in seen or node.phase == Phase.PENDING:
                        continue
                    seen.add(node.id)
                    for name in self._containers(workflow, node):
                        if node.phase in FINISHED:
                            await copy(workflow, node, name, follow=False)
                        else:
                            task = tasks.create_task(copy(workflow, node, name, follow=True))
                            live.setdefault(node.id, []).append(task)
                if self._options.pod and nodes and all(n.phase in FINISHED for n in nodes):
                    return

    def _pods(self, workflow: Workflow) -> list[Node]:
        nodes = workflow.status.nodes.values()
        if named := self._options.pod:
            chosen = [
                node
                for node in nodes
                if node.type in STEP_TYPES
                and named in (node.id, node.display_name, pod_name(workflow.metadata, node))
            ]
        else:
            chosen = [node for node in nodes if node.type == NodeType.POD]
        if self._options.selector:
            chosen = [node for node in chosen if self._selector.matches(_labels(workflow, node))]
        return sorted(chosen, key=lambda node: (node.started_at or "~", node.finished_at or "~"))

    def _containers(self, workflow: Workflow, node: Node) -> list[str]:
        if self._options.every_container:
            return containers_of(workflow, node)
        return [self._options.container]

    async def _entries(
        self, workflow: Workflow, node: Node, container: str, *, follow: bool, has_pod: bool = True
    ) -> AsyncGenerator[LogEntry, None]:
        options, pod = self._options, pod_name(workflow.metadata, node)
        place = (workflow.metadata, pod, container)
        source_name = container if options.every_container else "main"
        sources: list[Callable[[], AsyncIterator[LogLine]]] = [
            lambda: self._logs.read_log(*place, follow=follow, tail=options.tail),
            lambda: self._archived_lines(workflow, node, container),
        ]
        if options.previous:
            sources = [lambda: self._logs.read_previous_log(*place, tail=options.tail)]
        for source in sources if has_pod else sources[1:]:  # Another may have taken its name.
            has_read = False
            with suppress(NotFound):
                async with aclosing(cast(AsyncGenerator[LogLine, None], source())) as lines:
                    async for line in lines:
                        if line.is_unfinished and not options.unfinished:
                            continue
                        has_read = True
                        is_old = options.since and line.time and line.time < options.since
                        if not is_old and self._is_wanted(line.text):
                            yield LogEntry(
                                pod, line.text, line.time, source_name, line.raw, line.is_unfinished
                            )
                return
            if has_read:
                return
        if not has_pod:
            raise _NotKept

    async def _archived_lines(
        self, workflow: Workflow, node: Node, container: str
    ) -> AsyncIterator[LogLine]:
        name = f"{container}-logs"
        if not (node.outputs and any(each.name == name for each in node.outputs.artifacts)):
            raise NotFound(f"the log of {node.display_name} was not archived")
        tail = self._options.tail
        last: deque[bytes] = deque(maxlen=max(tail or 0, 0))
        async for lines in _lines_of(self._read_output(workflow, node, name)):
            if tail is None:
                for text in lines:
                    yield LogLine.of(text)
            else:
                last += lines
        for text in last:
            yield LogLine.of(text)


def containers_of(workflow: Workflow, pod: Node) -> list[str]:
    """Those that a pod's template names."""
    return container_names(Written(workflow).in_force(pod) or Template())


def _describe_absent(workflow: Workflow, pod: str) -> str:
    message = f"workflow {workflow.metadata.name} has no pod {pod}"
    source = workflow.metadata.labels.get(keys.RESUBMITTED_FROM)
    for node in workflow.status.nodes.values():
        if source and is_reused(node) and pod in (node.id, node.display_name):
            return f"{message}: the step keeps its result from {source}, which has its log"
    return message


async def _lines_of(chunks: AsyncGenerator[bytes, None]) -> AsyncIterator[list[bytes]]:
    rest = b""
    async with aclosing(chunks):
        async for chunk in chunks:
            *lines, rest = (rest + chunk).split(b"\n")
            if len(rest) > _LONGEST_LINE:
                # It is broken between two characters: only a continuation byte is 10xxxxxx.
                cut = next((n for n in (-1, -2, -3) if rest[n] & 0xC0 != 0x80), -4)
                lines.append(rest[:cut])
                rest = rest[cut:]
            yield lines
    if rest:
        yield [rest]


def _labels(workflow: Workflow, node: Node) -> dict[str, str]:
    """The labels that the node's pod was given. The pod itself may be gone."""
    labels = {keys.WORKFLOW: workflow.metadata.name}
    labels[keys.COMPLETED] = "true" if node.phase in FINISHED else "false"
    template = template_of_node(workflow, node)
    for metadata in (spec_in_force(workflow).pod_metadata, template.metadata if template else None):
        labels |= metadata.labels if metadata else {}
    return labels


def line_test(pattern: str) -> Callable[[str], bool]:
    if not pattern:
        return lambda text: True
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(pattern, options)
    except (re2.error, UnicodeError) as error:
        reason = error.args[0].decode() if isinstance(error.args[0], bytes) else error
        raise Refused(f"invalid pattern {pattern!r}: {reason}") from None
    return lambda text: compiled.search(text) is not None
