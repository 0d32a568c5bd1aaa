"""The server behind an API server that misbehaves."""

import itertools
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web

from tests.support.lab.proxy import FaultProxy
from tests.support.lab.served import ClusterServer
from tests.support.server.api_suite import bind_events, runs_of
from tests.support.server.harness import (
    ARGO,
    config_map,
    manifest,
    paused,
    shell,
    spec_of,
    wait_for,
)
from tiphys.kube.client.transport import Request

pytestmark = pytest.mark.lab

SETTINGS = "workflow-controller-configmap"
GONE = {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old"}


class AnsweringProxy(FaultProxy):
    async def answer(self, incoming):
        """Replace it, to answer in the API server's place."""

    async def _pass_log(self, incoming):
        outgoing = web.StreamResponse()
        async with self._upstream.open(Request("GET", incoming.path, dict(incoming.query))) as log:
            outgoing.set_status(log.status)
            await outgoing.prepare(incoming)
            async for chunk in log.chunks:
                await outgoing.write(chunk)
        return outgoing

    async def _forward(self, incoming):
        if "follow" in incoming.query:  # It would otherwise be held back until it ends.
            return await self._pass_log(incoming)
        response = await self.answer(incoming)
        return await super()._forward(incoming) if response is None else response


@pytest.fixture
def proxy(_only_in_the_lab, tmp_path):
    with AnsweringProxy(tmp_path / "kubeconfig") as proxy:
        yield proxy


@pytest.fixture
def start(namespace, proxy, tmp_path):
    flags = ["--auth-mode=server", "--secure=false", f"--kubeconfig={proxy.kubeconfig}"]
    return lambda: ClusterServer(tmp_path, namespace, *flags)


def test_a_follower_sees_no_gap_while_the_config_watch_is_closed_100_times(start, proxy, namespace):
    """F1 and F1b."""
    proxy.watch_seconds = lambda request: 0.55
    script = "n=0; while :; do echo $((n+=1)); sleep 0.2; done"
    with start() as server:
        assert len(server.logged("does not exist")) == 1
        name = server.create(spec_of(shell("main", script)))
        color = lambda: server.call("GET", "info").get("navColor")  # noqa: E731
        with server.stream(f"workflows/{{ns}}/{name}/log", logOptions__follow="true") as lines:
            seen = [next(lines)["content"]]
            before = len(proxy.watches_of("configmaps"))
            while len(proxy.watches_of("configmaps")) <= before + 100:
                seen.append(next(lines)["content"])
            namespace.apply(config_map(SETTINGS, navColor="red"))
            wait_for(lambda: color() == "red")
            namespace.apply(config_map(SETTINGS, navColor="blue", parallelism="[many"))
            wait_for(lambda: server.logged("is invalid"))
            assert color() == "red"
            namespace.kubectl("delete", "configmap", SETTINGS)
            wait_for(lambda: color() is None)
            server.call("PUT", f"workflows/{{ns}}/{name}/terminate")
            seen += [line["content"] for line in lines]
        assert seen == [str(n + 1) for n in range(len(seen))]
        assert server.errors() == server.logged("is invalid")


@pytest.mark.parametrize("as_event", [False, True], ids=["status", "event"])
def test_a_clients_watch_goes_on_through_410(start, proxy, namespace, as_event):
    """F8. What happens while the server is blind shows only in its next list."""
    refusals = []

    async def refuse(incoming):
        if not incoming.path.endswith("/workflows") or incoming.method != "GET":
            return None
        if "watch" not in incoming.query:
            return web.json_response({"message": "not now"}, status=503)
        refusals.append(incoming)
        body = {"type": "ERROR", "object": GONE} if as_event else GONE
        return web.Response(text=json.dumps(body) + "\n", status=200 if as_event else 410)

    proxy.watch_seconds = lambda request: 0.55
    with start() as server, server.stream("workflow-events/{ns}") as events:
        server.create(paused(), "before")
        assert next(events)["type"] == "ADDED"
        proxy.answer = refuse
        wait_for(lambda: refusals)
        namespace.kubectl("delete", "workflow", "before")
        namespace.apply(manifest("Workflow", "after", paused()))
        del proxy.answer
        wanted = {("DELETED", "before"), ("ADDED", "after")}
        while wanted:
            event = next(events)
            wanted.discard((event["type"], event["object"]["metadata"]["name"]))
        assert server.names() == ["after"]
        assert server.errors() == []


def test_an_event_that_is_accepted_is_stored_once_although_creates_fail(start, proxy):
    """F35."""
    fates = itertools.cycle(["500", "500", "late 500", None])

    def fail_creates(request):
        if request.method != "POST" or not request.path.endswith("/workflows"):
            return None
        return "500" if b"doomed" in request.body else next(fates)

    with start() as server:
        hook, said = bind_events(server), ["doomed", *map(str, range(20))]
        proxy.fault = fail_creates
        send = lambda x: server.request("POST", f"events/{{ns}}/{hook}", {"said": x})  # noqa: E731
        with ThreadPoolExecutor(len(said)) as pool:
            statuses = {
                x: answer.status_code for x, answer in zip(said, pool.map(send, said), strict=True)
            }
        accepted = {x for x in said if statuses[x] == 200}
        runs = server.place.all("workflows")
        stored = [run["spec"]["arguments"]["parameters"][0]["value"] for run in runs]
        assert statuses["doomed"] == 503
        assert accepted
        assert accepted <= set(stored)
        assert len(stored) == len(set(stored))
        wait_for(lambda: len(runs_of(server, hook)) == len(stored))


def test_a_bulk_delete_pages_and_can_be_interrupted_and_repeated(start, proxy, namespace):
    """F2c, with a page token that expires in the middle of the server's first list (F8)."""
    status = {"phase": "Succeeded", "finishedAt": "2020-01-01T00:00:00Z"}
    labels = {ARGO + "completed": "true", ARGO + "phase": "Succeeded"}
    old = [
        manifest("Workflow", f"old-{n}", spec_of(), labels=labels) | {"status": status}
        for n in range(130)
    ]
    namespace.apply(*old, manifest("Workflow", "running", paused()))

    async def expire_once(incoming):
        if "continue" in incoming.query:
            del proxy.answer
            return web.json_response(GONE, status=410)
        return None

    proxy.answer = expire_once
    with start() as server:
        assert len(server.names()) == 131
        command = ["tiphys", "delete", "--older=2d", "--query-chunk-size=50", "-s", server.url]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as first:
            assert b"deleted" in first.stdout.readline()
            first.terminate()
        server.argo("delete", "--older=2d")
        assert server.names() == ["running"]
        lists = [
            r for r in proxy.requests if r.path.endswith("/workflows") and "watch" not in r.query
        ]
        assert max(int(request.query["limit"]) for request in lists) <= 100
        assert server.errors() == []
