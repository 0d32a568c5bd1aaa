"""Resumes or stops each suspend step as the test scripts it, by editing the workflow as a user."""

import asyncio
from collections.abc import Collection

from tiphys.operations import steering
from tiphys.operations.requests import NodeValues, Refused
from tiphys.ports.listener import Listener
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import COMPLETED, Node, NodeType, Phase
from tiphys.testing._behaviors import Error, Fail, Succeed
from tiphys.testing._errors import faulty
from tiphys.testing._harness import reports
from tiphys.testing._harness.session import Session

_PHASES = {Succeed: Phase.SUCCEEDED, Fail: Phase.FAILED, Error: Phase.ERROR}


class Suspensions(Listener):
    def __init__(self, session: Session) -> None:
        self._session = session
        self._waiting: dict[str, asyncio.Task[None]] = {}

    def saved(self, workflow: Workflow, changed_nodes: Collection[str]) -> None:
        session, nodes = self._session, workflow.status.nodes
        gates = (nodes[key] for key in changed_nodes if nodes[key].type == NodeType.SUSPEND)
        for node in sorted(gates, key=lambda node: node.name):
            if node.id not in self._waiting and steering.awaits_resume(node):
                self._waiting[node.id] = session.spawn(self._follow_script(node.id))
            elif node.phase in COMPLETED and node.id in self._waiting:
                session.attempts.end(node.id)
                self._waiting.pop(node.id).cancel()

    async def _follow_script(self, node_id: str) -> None:
        await asyncio.sleep(0)  # The steps that the same save starts come first.
        session = self._session
        session.attempts.begin(node_id)
        node = session.workflow.status.nodes[node_id]
        if not (scripted := session.script.next_for(session.workflow, node, by_name=True)):
            return
        name, behavior = scripted
        if not isinstance(behavior, Succeed | Fail | Error):
            raise faulty(f"'{name}' is a suspend step: it can only succeed or fail", "steps", name)
        if isinstance(behavior, Fail) and behavior.container:
            raise faulty(f"'{name}' is a suspend step: it has no containers", "steps", name)
        await session.loop.turn_after(behavior._seconds)
        with session.evaluating():
            values = _values(node, name, behavior)

        def resume(workflow: Workflow) -> None:
            steering.set_nodes(workflow, session.loop.clock(), f"id={node_id}", values)

        try:
            await session.store.edit(Workflow, session.namespace, session.name, resume)
        except Refused as error:
            raise faulty(f"step '{name}': {error}", "steps", name) from None
        session.attempts.end(node_id)


def _values(node: Node, name: str, behavior: Succeed | Fail | Error) -> NodeValues:
    outputs = {} if isinstance(behavior, Error) else behavior.outputs
    declared = node.outputs.parameters if node.outputs else []
    reports.refuse_undeclared(name, "parameter", outputs, [each.name for each in declared])
    inputs = node.inputs.parameters if node.inputs else []
    return NodeValues(
        phase=_PHASES[type(behavior)],
        message="" if isinstance(behavior, Succeed) else behavior.message,
        output_parameters={k: reports.filled(v, inputs, name) for k, v in outputs.items()},
    )
