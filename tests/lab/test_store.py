"""The store against the real API server."""

import asyncio
import base64
import json
import secrets

import msgspec
import pytest

from tests.support.lab.cluster import INSTANCE_ID, instant, shell, workflow
from tiphys.base.errors import AlreadyExists, Conflict, Forbidden, NotFound, TooLarge, Unauthorized
from tiphys.kube.client import apis
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.http import HttpTransport
from tiphys.kube.client.kubeconfig import find_cluster
from tiphys.kube.store.compression import ALGORITHMS
from tiphys.kube.store.controller_store import ControllerStore
from tiphys.kube.store.store import KubeStore, Unreadable
from tiphys.kube.store.workflow_writer import Packing
from tiphys.spec import keys
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import ConfigMap, CronWorkflow, Workflow, WorkflowTemplate
from tiphys.spec.types.status import Node

pytestmark = pytest.mark.lab


@pytest.fixture
def namespace(namespace):
    namespace.instance_id = namespace.name
    return namespace


def store_for(client, namespace, **packing):
    name = namespace.name
    return ControllerStore(client, namespace=name, instance_id=name, packing=Packing(**packing))


def add_nodes(stored, count, message=lambda: ""):
    root = stored.metadata.name
    nodes = stored.status.nodes
    nodes.setdefault(root, Node(root, root, root, "DAG", phase="Running", children=[]))
    added = [f"{root}-{number}" for number in range(len(nodes), len(nodes) + count)]
    for each in added:
        nodes[each] = Node(each, each, each, "Pod", phase="Succeeded", boundary_id=root)
        nodes[each].message = message()
    nodes[root].children += added
    return [root, *added]


async def test_the_spec_stays_as_its_author_wrote_it(client, namespace):
    written = workflow(
        "w",
        shell("main", "true", newerField={"a": 1}),
        arguments={"parameters": [{"name": "n", "value": 3}]},
        synchronization={"mutex": {"name": "old-spelling"}},
    )
    namespace.apply(written)
    store = store_for(client, namespace)
    stored = await store.get(Workflow, namespace.name, "w")
    for phase in ("Pending", "Running"):
        stored.status.phase = phase
        await store.save(stored, ())

    def suspend(workflow):
        workflow.spec = msgspec.structs.replace(workflow.spec, suspend=True)

    await store.edit(Workflow, namespace.name, "w", suspend)
    assert namespace.get("w")["spec"] == written["spec"] | {"suspend": True}
    assert namespace.status("w") == {"phase": "Running", "finishedAt": None}


async def test_an_edit_replaces_an_old_spelling(client, namespace):
    spec = {"schedule": "1 * * * *", "workflowSpec": instant("")["spec"]}
    namespace.apply(instant("c") | {"kind": "CronWorkflow", "spec": spec})

    def reschedule(cron):
        cron.spec = msgspec.structs.replace(cron.spec, schedules=["2 * * * *"])

    store = KubeStore(client)
    await store.edit(CronWorkflow, namespace.name, "c", reschedule)
    assert (await store.get(CronWorkflow, namespace.name, "c")).spec.schedules == ["2 * * * *"]


async def test_a_save_never_lands_on_another_version_or_another_workflow(client, namespace):
    namespace.apply(instant("w"))
    store = store_for(client, namespace)
    stored = await store.get(Workflow, namespace.name, "w")
    namespace.kubectl("label", "workflow", "w", "edited=yes")
    with pytest.raises(Conflict):
        await store.save(stored, ())
    stored = await store.get(Workflow, namespace.name, "w")
    with pytest.raises(AlreadyExists):
        await store.create(stored)
    with pytest.raises(Conflict):
        await store.delete(Workflow, namespace.name, "w", uid="another")
    await store.delete(Workflow, namespace.name, "w", uid=stored.metadata.uid)
    with pytest.raises(NotFound):
        await store.save(stored, ())
    namespace.apply(instant("w"))
    with pytest.raises(Conflict):
        await store.save(stored, ())


async def test_edits_at_the_same_time_all_land(client, namespace):
    store = KubeStore(client)
    await store.create(ConfigMap(metadata=ObjectMeta(name="c", namespace=namespace.name)))
    await asyncio.gather(
        *(
            store.edit(ConfigMap, namespace.name, "c", lambda c, key=key: c.data.update({key: ""}))
            for key in "abcdefgh"
        )
    )
    assert sorted(namespace.get("c", "configmap")["data"]) == list("abcdefgh")


@pytest.mark.parametrize("algorithm", ALGORITHMS)
async def test_compressed_nodes_are_read_back_whole(client, namespace, algorithm):
    namespace.apply(instant("w"))
    store = store_for(client, namespace, max_size=100_000, algorithm=algorithm)
    stored = await store.get(Workflow, namespace.name, "w")
    for _ in range(4):
        await store.save(stored, add_nodes(stored, 700))
    stored.status.nodes["w-7"].message = "changed after it finished"
    await store.save(stored, ["w-7"])

    assert set(namespace.status("w")) == {"compressedNodes"}
    assert (await KubeStore(client).get(Workflow, namespace.name, "w")).status == stored.status
    if algorithm == "gzip":  # Before 4.1, Argo's CLI knows no other.
        seen_by_argo = json.loads(namespace.argo("get", "w", "-o", "json"))["status"]["nodes"]
        assert seen_by_argo.keys() == stored.status.nodes.keys()
        assert seen_by_argo["w-7"]["message"] == "changed after it finished"
    [summary] = (await store.list(Workflow)).items
    assert (summary.status.nodes, summary.status.compressed_nodes) == ({}, "")


@pytest.mark.parametrize("max_size", [2**20, 2**23], ids=["our limit", "the server's limit"])
async def test_a_workflow_that_cannot_fit_can_still_be_ended(client, namespace, max_size):
    namespace.apply(instant("w"))
    store = store_for(client, namespace, max_size=max_size)
    stored = await store.get(Workflow, namespace.name, "w")
    with pytest.raises(TooLarge):
        await store.save(stored, add_nodes(stored, 20, lambda: secrets.token_hex(50_000)))
    await store.edit(Workflow, namespace.name, "w", lambda w: setattr(w.status, "phase", "Error"))
    assert namespace.status("w") == {"phase": "Error", "finishedAt": None}


POISON = {
    "entrypoint": ({"spec": {"entrypoint": ["a"]}}, "spec.entrypoint"),
    "nodes": ({"status": {"phase": "Running", "nodes": [1]}}, "status.nodes"),
    "phase": ({"status": {"phase": 7, "startedAt": "noon"}}, "status.phase"),
    "packed": (
        {"status": {"compressedNodes": base64.b64encode(b"\x1f\x8bnonsense").decode()}},
        "compressedNodes",
    ),
}


async def test_malformed_workflows_are_listed_and_then_ended_with_the_reason(client, namespace):
    namespace.apply(*(instant(name) | fields for name, (fields, _) in POISON.items()))
    store = store_for(client, namespace)
    assert {each.metadata.name for each in (await store.list(Workflow)).items} == set(POISON)
    for name, (fields, place) in POISON.items():
        assert (await store.get(Workflow, namespace.name, name)).status.phase == "Failed"
        stored = namespace.get(name)
        assert place in stored["status"]["message"]
        assert stored["metadata"]["labels"][keys.COMPLETED] == "true"
        assert stored["spec"] == (instant(name) | fields)["spec"]


async def test_a_malformed_workflow_that_has_finished_keeps_its_phase(client, namespace):
    namespace.apply(instant("w") | {"spec": {"templates": 1}, "status": {"phase": "Succeeded"}})
    await store_for(client, namespace).get(Workflow, namespace.name, "w")
    assert namespace.status("w") == {"phase": "Succeeded"}
    assert namespace.get("w")["metadata"]["labels"][keys.PHASE] == "Succeeded"


async def test_a_malformed_template_is_named(client, namespace):
    namespace.apply(instant("t") | {"kind": "WorkflowTemplate", "spec": {"templates": "none"}})
    with pytest.raises(Unreadable, match=r"WorkflowTemplate 't' is malformed.*spec.templates"):
        await KubeStore(client).get(WorkflowTemplate, namespace.name, "t")


async def test_lists_come_in_pages_and_hold_one_instance(client, namespace):
    others = instant("others")
    others["metadata"]["labels"] = {INSTANCE_ID: "another"}
    namespace.apply(others, *(instant(f"w{number}") for number in range(5)))
    store, pages, after = store_for(client, namespace), [], ""
    while after or not pages:
        page = await store.list(Workflow, limit=2, after=after)
        pages.append([each.metadata.name for each in page.items])
        after = page.next
    assert [page for page in pages if page] == [["w0", "w1"], ["w2", "w3"], ["w4"]]


async def test_a_watch_misses_nothing_while_it_is_cut_again_and_again(namespace, proxy):
    proxy.watch_seconds = lambda request: 0.1
    namespace.apply(instant("first"))
    async with KubeClient(HttpTransport(find_cluster(str(proxy.kubeconfig)))) as client:
        changes = store_for(client, namespace).watch(Workflow, selector="!done")
        assert (await anext(changes)).metadata.name == "first"
        assert await anext(changes) is None
        seen = []
        for name in "abc":
            namespace.apply(instant(name))
            namespace.kubectl("label", "workflow", name, "done=yes")
            seen += [await anext(changes), await anext(changes)]
            await asyncio.sleep(0.1)  # Not to wait for anything, but to outlast the connection.
        await changes.aclose()
    assert [(c.metadata.name, c.deleted) for c in seen] == [
        (name, deleted) for name in "abc" for deleted in (False, True)
    ]
    assert len(proxy.watches_of("workflows")) > 1


async def test_a_caller_gets_its_own_rights_and_never_ours(client, namespace):
    token = namespace.kubectl("create", "token", "default").strip()
    with pytest.raises(Forbidden, match='cannot list resource "workflows"'):
        await client.acting_as(f"Bearer {token}").list_page(apis.WORKFLOWS, namespace.name)
    with pytest.raises(Unauthorized):
        await client.acting_as("Bearer nonsense").list_page(apis.WORKFLOWS, namespace.name)
    assert not (await client.list_page(apis.WORKFLOWS, namespace.name)).items


@pytest.mark.parametrize("verb", ["create", "apply --server-side"])
async def test_a_save_drops_managed_fields_unless_they_are_applied(client, namespace, verb):
    manifest = workflow("w", shell("main", "true"))
    manifest["metadata"]["labels"] = {INSTANCE_ID: namespace.name}
    namespace.kubectl(*verb.split(), "-f", "-", stdin=json.dumps(manifest))
    store = store_for(client, namespace)
    stored = await store.get(Workflow, namespace.name, "w")
    await store.save(stored, add_nodes(stored, 1))
    metadata = json.loads(await client.get(apis.WORKFLOWS, namespace.name, "w"))["metadata"]
    operations = {entry["operation"] for entry in metadata.get("managedFields", ())}
    assert operations == (set() if verb == "create" else {"Apply", "Update"})
