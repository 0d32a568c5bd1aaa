"""Showing workflows as they run, and the plain form of that: a line for each change."""

import time
from collections.abc import Collection
from contextlib import suppress
from typing import TextIO

from tiphys.cli.render import text
from tiphys.cli.render.workflow import SUSPENDED, message_of, state_of
from tiphys.ports.listener import Listener
from tiphys.spec.cause_reader import cause_of
from tiphys.spec.types.cause import Reason
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import COMPLETED, FINISHED, STEP_TYPES, Node, NodeType, Phase

_LEAVES = STEP_TYPES | {NodeType.SUSPEND, NodeType.SKIPPED}


class Progress(Listener):
    """It is told of a workflow by our own controller, or else by a watch."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def say(self, message: str) -> None:
        # A reader that has gone away is no reason to abandon a workflow.
        with suppress(OSError):
            self._stream.write(f"{message}\n")
            self._stream.flush()

    def close(self) -> None:
        pass


class PlainProgress(Progress):
    def __init__(self, stream: TextIO, *, name_workflows: bool = False) -> None:
        super().__init__(stream)
        self._name_workflows = name_workflows
        # By workflow and node, the last state that was shown.
        self._shown: dict[str, dict[str, str]] = {}

    def loaded(self, workflow: Workflow) -> None:
        nodes = workflow.status.nodes
        if workflow.metadata.uid not in self._shown:  # What ended before we came is no news.
            past = {key: node.phase for key, node in nodes.items() if node.phase in FINISHED}
            self._shown[workflow.metadata.uid] = past
        self.saved(workflow, nodes)

    def saved(self, workflow: Workflow, changed_nodes: Collection[str]) -> None:
        shown, status = self._shown.setdefault(workflow.metadata.uid, {}), workflow.status
        news = []
        for key in changed_nodes:
            node = status.nodes.get(key)
            if node is None or node.type not in _LEAVES:
                continue
            state = state_of(node)
            if state == Phase.PENDING and not node.message:
                continue
            described = f"{state}: {node.message}" if state == Phase.PENDING else state
            if cause_of(node).reason == Reason.CAPACITY:
                key = node.message  # One line will do for a whole fan-out.
            if shown.get(key) != described:
                shown[key] = described
                news.append(node)
        news.sort(
            key=lambda node: (node.phase not in COMPLETED, node.phase not in FINISHED, node.name)
        )
        lines = [self._describe(workflow, node) for node in news]
        if status.phase == Phase.PENDING and status.message not in ("", shown.get("")):
            shown[""] = status.message
            lines.append(f"{Phase.PENDING:<9} {workflow.metadata.name}: {status.message}")
        if lines:
            now = time.strftime("%H:%M:%S")
            self.say("\n".join(f"{now} {text.printable(line)}" for line in lines))

    def _describe(self, workflow: Workflow, node: Node) -> str:
        state = state_of(node)
        line = f"{'Suspended' if state == SUSPENDED else state:<9} "
        line += node.name if self._name_workflows else path_of(workflow, node)
        if node.type in STEP_TYPES and node.finished_at:
            line += f" ({text.short_duration(text.elapsed(node.started_at, node.finished_at))})"
        return f"{line}: {message}" if (message := message_of(node)) else line


def path_of(workflow: Workflow, node: Node) -> str:
    """A node's name without the workflow's."""
    path = node.name.removeprefix(workflow.metadata.name)
    if path.startswith("["):
        path = path.partition("]")[2]
    return path[1:] if path.startswith(".") else node.name
