"""Finished workflows put straight into a server's store, with whatever nodes a test needs."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import msgspec

from tests.support.server.harness import manifest, shell, spec_of
from tiphys.local.store.store import SqliteStore
from tiphys.spec import keys
from tiphys.spec.times import to_timestamp
from tiphys.spec.types.kinds import Workflow

EPOCH = 1_700_000_000


def times(start, end):
    return {"startedAt": to_timestamp(EPOCH + start), "finishedAt": to_timestamp(EPOCH + end)}


def finished(name, steps=None, *, start=0, end=1, **metadata):
    """`steps` has the fields of each node by its path, with a group before its members."""
    root = {"id": name, "name": name, "displayName": name, "type": "DAG", "phase": "Succeeded"}
    nodes = {"": root | times(start, end)}
    for number, (path, fields) in enumerate((steps or {}).items()):
        place, _, label = path.rpartition(".")
        own = {"id": f"{name}-{number}", "name": f"{name}.{path}", "displayName": label}
        usual = {"type": "Pod", "phase": "Succeeded", "boundaryID": nodes[place]["id"]}
        nodes[path] = own | usual | times(start, end) | fields
        nodes[place].setdefault("children", []).append(own["id"])
    labels = metadata.pop("labels", {}) | {keys.PHASE: "Succeeded", keys.COMPLETED: "true"}
    annotations = metadata.pop("annotations", {}) | {keys.EXPIRES_AT: "never"}
    metadata = {"namespace": "default", "labels": labels, "annotations": annotations} | metadata
    status = {"phase": "Succeeded", "nodes": {n["id"]: n for n in nodes.values()}}
    workflow = manifest("Workflow", name, spec_of(shell("main", "true")), **metadata)
    return msgspec.convert(workflow | {"status": status | times(start, end)}, Workflow)


def store_runs(server, workflows):
    async def create():
        store = SqliteStore(server.home)
        try:
            for workflow in workflows:
                await store.create(workflow)
        finally:
            store.close()

    with ThreadPoolExecutor(1) as thread:  # Playwright has this thread's event loop.
        thread.submit(asyncio.run, create()).result()
