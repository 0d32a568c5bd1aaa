"""Two runs side by side, and a workflow's earlier tries. The CLI reads a try here too."""

from typing import Any

from msgspec import structs

from tiphys.base.errors import NotFound
from tiphys.operations.requests import Refused
from tiphys.operations.tries import TrySummary, split_try, tries_of
from tiphys.server.http.routing import Call, Routes, check_namespace
from tiphys.server.ui_api.workflow import OWN
from tiphys.service.compare import ArtifactBudget, compare_stored
from tiphys.service.tries import read_try
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import Phase

routes = Routes()

# One request must not hold the server's disk or threads for long. `tiphys diff` reads more.
_LARGEST_ARTIFACT = 64 << 20
_ALL_ARTIFACTS = 512 << 20
_ARTIFACT_SECONDS = 20


@routes.add("GET", f"{OWN}/tries/{{namespace}}/{{name}}")
async def one_try(call: Call) -> Workflow:
    """The name is as in `NAME@1`."""
    return await call.backend.get_try(call.namespace, call.name)


@routes.add("GET", f"{OWN}/compare/{{namespace}}")
async def compare(call: Call) -> dict[str, Any]:
    """Each side is `[NAMESPACE/]NAME[@TRY]`, and is read with the caller's own rights."""
    await call.caller.require("get", "workflows", call.namespace)
    left, right = await _side(call, "left"), await _side(call, "right")
    budget = ArtifactBudget(_LARGEST_ARTIFACT, _ALL_ARTIFACTS, _ARTIFACT_SECONDS)
    reads = call.settings.serves_artifacts
    diff = await compare_stored(call.backend, left[1], right[1], budget if reads else None)
    return {"diff": diff, "leftTries": _tries(left[0]), "rightTries": _tries(right[0])}


async def _side(call: Call, side: str) -> tuple[Workflow, Workflow]:
    """The workflow as it is now, and the try that was asked for."""
    namespace, _, named = call.query.get(side, "").rpartition("/")
    namespace, (name, number) = namespace or call.namespace, split_try(named)
    check_namespace(namespace)
    if not name:
        raise Refused(f"{side} should name a workflow")
    uid = call.query.get(f"{side}Uid", "")
    try:
        current = await call.backend.get(Workflow, namespace, name)
    except NotFound:
        if not uid:
            raise
        current = Workflow()
    if uid not in ("", current.metadata.uid):  # Another has taken its name since it was archived.
        current = await call.backend.get_archived(uid)
        if (current.metadata.namespace, current.metadata.name) != (namespace, name):
            raise NotFound(f"there is no workflow {name} with the UID {uid}")
    return current, current if number is None else await read_try(current, number, call.site.tries)


def _tries(workflow: Workflow) -> list[TrySummary]:
    record, status = tries_of(workflow.metadata), workflow.status
    phase = status.phase or Phase.PENDING
    last = TrySummary(record.number, phase, status.started_at, status.finished_at)
    return [*(structs.replace(each, content=b"") for each in record.earlier), last]
