"""The same calls go to the model and to the real API server, so that the model cannot drift."""

import asyncio
import json
from contextlib import aclosing
from random import Random

import pytest

from tests.support.simulator.api_server import ApiServer
from tests.support.simulator.network import Network
from tiphys.base.errors import NotFound, PortError
from tiphys.kube.client.apis import CONFIG_MAPS, LEASES, PODS, WORKFLOWS
from tiphys.kube.client.client import STRATEGIC_PATCH, KubeClient
from tiphys.kube.client.transport import Request
from tiphys.pods.record import owned_by
from tiphys.spec import keys
from tiphys.spec.types.base import ObjectMeta

pytestmark = pytest.mark.lab

HOLD = "example.com/hold"
OTHER_UID = "00000000-0000-0000-0000-000000000000"


class Session:
    """Notes each answer, without what is bound to differ between two servers."""

    def __init__(self, client, namespace):
        self.client, self.namespace = client, namespace
        self.notes = []
        self._seen = {}

    async def call(self, title, verb, api, *arguments, **options):
        try:
            body = await getattr(self.client, verb)(api, self.namespace, *arguments, **options)
        except PortError as error:
            # Until its cache has heard of a deletion, the real server calls that a conflict.
            is_gone = str(error).endswith("UID in object meta: ")
            self.notes.append((title, NotFound if is_gone else type(error)))
            return None
        found = json.loads(body) if body else None
        self.notes.append((title, found and self.outline(found)))
        return found

    def outline(self, found):
        metadata = found["metadata"]
        # Versions and UIDs are numbered as they appear, which shows whether a write changed one.
        marks = [metadata["uid"], metadata["resourceVersion"]]
        return {
            "name": metadata["name"],
            "marks": [self._seen.setdefault(mark, len(self._seen)) for mark in marks],
            "labels": metadata.get("labels", {}),
            "finalizers": metadata.get("finalizers", []),
            "is deleting": "deletionTimestamp" in metadata,
            "grace": metadata.get("deletionGracePeriodSeconds"),
            "has spec": "spec" in found,
            "phase": found.get("status", {}).get("phase"),
        }

    async def version(self, api):
        return (await self.client.list_page(api, self.namespace)).metadata.resource_version

    async def events(self, api, since, selector):
        query = {"watch": "true", "resourceVersion": since, "timeoutSeconds": "2"}
        request = Request("GET", api.path(self.namespace), query | {"labelSelector": selector})
        async with aclosing(self.client.lines(request, "Watch", api)) as lines:
            for event in [json.loads(line) async for line in lines]:
                if event["type"] != "BOOKMARK":
                    self.notes.append((event["type"], self.outline(event["object"])))


def workflow(name, **metadata):
    labels = {keys.INSTANCE_ID: "nobody", "seen": "yes"}
    metadata = {"name": name, "labels": labels} | metadata
    return {"apiVersion": WORKFLOWS.version, "kind": "Workflow", "metadata": metadata, "spec": {}}


def pod(name, metadata=(), **spec):
    spec |= {"containers": [{"name": "main", "image": "x"}], "schedulerName": "none"}
    return {"metadata": {"name": name, "labels": {"seen": "yes"}} | dict(metadata), "spec": spec}


async def versions_and_preconditions(session):
    call, since = session.call, await session.version(WORKFLOWS)
    await call("absent", "get", WORKFLOWS, "w")
    first = await call("create", "create", WORKFLOWS, workflow("w"))
    await call("again", "create", WORKFLOWS, workflow("w"))
    await call("bad label", "create", WORKFLOWS, workflow("x", labels={"a": "not one!"}))
    await call(
        "too large", "create", WORKFLOWS, workflow("x") | {"status": {"message": "x" * 1_800_000}}
    )
    await call("metadata", "get", WORKFLOWS, "w", metadata_only=True)
    await call("unchanged", "replace", WORKFLOWS, "w", first)
    second = await call(
        "change", "replace", WORKFLOWS, "w", first | {"status": {"phase": "Running"}}
    )
    await call("stale", "replace", WORKFLOWS, "w", first)
    await call("no version", "replace", WORKFLOWS, "w", workflow("w"))
    stale = first["metadata"]["resourceVersion"]
    await call("stale patch", "patch", WORKFLOWS, "w", {"metadata": {"resourceVersion": stale}})
    for value in (None, "yes"):
        await call("label", "patch", WORKFLOWS, "w", {"metadata": {"labels": {"seen": value}}})
    await call("stale delete", "delete", WORKFLOWS, "w", version=stale)
    await call("delete another", "delete", WORKFLOWS, "w", uid=OTHER_UID)
    await call("delete", "delete", WORKFLOWS, "w", uid=first["metadata"]["uid"])
    await call("delete again", "delete", WORKFLOWS, "w")
    await call("write to the deleted", "replace", WORKFLOWS, "w", second)
    await call("name used again", "create", WORKFLOWS, workflow("w"))
    await call("write to its namesake", "replace", WORKFLOWS, "w", second)
    await session.events(WORKFLOWS, since, "seen")


async def finalizers_and_grace(session):
    async def patch(title, name, **body):
        await session.call(title, "patch", PODS, name, body, kind=STRATEGIC_PATCH)

    call, since = session.call, await session.version(PODS)
    let_go = {"$deleteFromPrimitiveList/finalizers": [HOLD]}
    await call("create", "create", PODS, pod("p", {"finalizers": [HOLD]}))
    await patch("patch another", "p", metadata={"uid": OTHER_UID, "labels": {"a": "b"}})
    for seconds in (10, 1, 5):
        await patch("deadline", "p", spec={"activeDeadlineSeconds": seconds})
    await call("delete", "delete", PODS, "p")
    await call("held", "get", PODS, "p")
    await call("name is taken", "create", PODS, pod("p"))
    await patch("late finalizer", "p", metadata={"finalizers": [HOLD, "example.com/late"]})
    await session.client.patch(
        PODS, session.namespace, "p", {"metadata": let_go}, kind=STRATEGIC_PATCH
    )
    await call("gone", "get", PODS, "p")
    await patch("patch the gone", "p", metadata=let_go)
    await call("create without a finalizer", "create", PODS, pod("r"))
    await call("delete at once", "delete", PODS, "r")
    await session.events(PODS, since, "seen")
    await call("bound", "create", PODS, pod("q", nodeName="absent"))
    for grace in (None, 0):
        await call("delete with grace", "delete", PODS, "q", grace_seconds=grace)
        await call("after it", "get", PODS, "q")


async def pages(session):
    async def page(**options):
        found = await session.client.list_page(
            CONFIG_MAPS, session.namespace, selector="seen", limit=2, **options
        )
        names = [json.loads(bytes(item))["metadata"]["name"] for item in found.items]
        session.notes.append((names, bool(found.metadata.next)))
        return found.metadata.next

    for name in "cabd":
        body = {"metadata": {"name": name, "labels": {"seen": "yes"}}}
        await session.call("create", "create", CONFIG_MAPS, body)
    await session.call("unselected", "create", CONFIG_MAPS, {"metadata": {"name": "z"}})
    for selector in ("", "seen"):
        first = await session.client.list_page(
            CONFIG_MAPS, session.namespace, selector=selector, limit=1
        )
        session.notes.append(bool(first.metadata.remaining_item_count))
    token = await page()
    await session.call("delete between pages", "delete", CONFIG_MAPS, "c")
    await page(after=await page(after=token))
    await page(after=await page())


async def leases(session):
    lease = {"metadata": {"name": "l"}, "spec": {"holderIdentity": "a"}}
    first = await session.call("create", "create", LEASES, lease)
    for holder in "bc":
        await session.call(
            "take", "replace", LEASES, "l", first | {"spec": {"holderIdentity": holder}}
        )


async def owners(session):
    owner = await session.call("owner", "create", WORKFLOWS, workflow("o"))
    references = owned_by(ObjectMeta(name="o", uid=owner["metadata"]["uid"]))
    await session.call("owned", "create", PODS, pod("p", {"ownerReferences": references}))
    await session.call("delete the owner", "delete", WORKFLOWS, "o")
    with pytest.raises(NotFound):
        await _read_until_it_fails(session)


async def _read_until_it_fails(session):
    for _ in range(600):
        await session.client.get(PODS, session.namespace, "p")
        await asyncio.sleep(0.2)


@pytest.mark.parametrize(
    "calls", [versions_and_preconditions, finalizers_and_grace, pages, leases, owners]
)
async def test_the_model_answers_as_the_real_server_does(client, namespace, calls):
    real = Session(client, namespace.name)
    model = Session(KubeClient(Network(ApiServer(), Random(0))), namespace.name)
    await asyncio.gather(calls(real), calls(model))
    assert model.notes == real.notes
