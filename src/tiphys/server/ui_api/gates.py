"""Resuming from the UI: only the Suspend nodes that the user was shown, and all of them or none."""

import time
from typing import Any

from msgspec import Struct, structs

from tiphys.operations.requests import NodeValues, Refused
from tiphys.operations.steering import awaits_resume, note_resumption, set_node
from tiphys.operations.written import path_of
from tiphys.server.http.routing import Call, Routes
from tiphys.server.ui_api.workflow import OWN
from tiphys.service.consent import CONSENT
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Phase

routes = Routes()

_GATES = f"{OWN}/workflows/{{namespace}}/{{name}}/gates"


class Approval(Struct, rename="camel"):
    id: str = ""
    label: str = ""
    started_at: str = ""  # After a retry, the same node waits again.
    values: dict[str, str] = {}


class Resumption(Struct, rename="camel"):
    uid: str = ""
    lifts_suspension: bool = False  # That of `spec.suspend`.
    approvals: list[Approval] = []


@routes.add("GET", _GATES)
async def gates(call: Call) -> Any:
    workflow = await call.backend.get(Workflow, call.namespace, call.name)
    waiting = filter(awaits_resume, workflow.status.nodes.values())
    return {
        "uid": workflow.metadata.uid,
        "metadata": workflow.metadata,
        "status": {"phase": workflow.status.phase},
        "isSuspended": bool(workflow.spec.suspend),
        "gates": [{"label": path_of(workflow, node), "node": node} for node in waiting],
    }


@routes.add("PUT", _GATES)
async def resume(call: Call) -> Any:
    wanted = await call.body(Resumption)

    def change(workflow: Workflow) -> None:
        if workflow.metadata.uid != wanted.uid:
            raise Refused("another workflow has taken this name, so nothing was resumed")
        CONSENT.get().check(workflow)
        if wanted.lifts_suspension:
            workflow.spec = structs.replace(workflow.spec, suspend=None)
        for approval in wanted.approvals:
            node = workflow.status.nodes.get(approval.id)
            if not (node and awaits_resume(node) and node.started_at == approval.started_at):
                raise Refused(f"{approval.label} has already been resumed or has ended")
            values = NodeValues(phase=Phase.SUCCEEDED, output_parameters=approval.values)
            set_node(workflow, time.time(), node, values)
            note_resumption(node, call.caller.identity.describe())

    await call.backend.get(Workflow, call.namespace, call.name)  # It refuses another instance's.
    call.caller.intend("Resume")
    await call.caller.store.edit(Workflow, call.namespace, call.name, change)
    return {}
