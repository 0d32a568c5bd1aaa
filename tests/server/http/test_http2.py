"""Plain requests over HTTP/2."""

import asyncio
import gzip
import json
import re
from types import SimpleNamespace

import pytest
from aiohttp import web

from tests.support.browser import build_ui
from tests.support.server.harness import manifest, paused, spec_of, unique
from tests.support.server.http2_client import Http2Client
from tiphys.server import limits
from tiphys.server.http.listening import bind, serve_on
from tiphys.server.settings import ServerSettings


@pytest.fixture(params=[False, True], ids=["clear", "tls"])
def client(server, request):
    with Http2Client(server, tls=request.param) as client:
        yield client


def test_an_answer_is_that_of_http_1(server, client):
    for path in ("/api/v1/version", "/openapi.json", "/api/v1/absent"):
        expected, answer = server.request("GET", path), client.request("GET", path)
        assert (int(answer.headers[":status"]), answer.body) == (
            expected.status_code,
            expected.content,
        )
        assert set(answer.headers) == {":status", *map(str.lower, expected.headers)}


def test_the_checks_are_those_of_http_1(client):
    def status(**headers):
        return client.request("GET", "/api/v1/version", None, headers).headers[":status"]

    assert status(authorization="Bearer wrong") == "401"
    assert status(**{":authority": "other.example"}) == "403"
    assert status(origin="https://other.example") == "403"
    assert status(long="x" * (limits.HEADER_BYTES + 1)) == "400"
    assert status() == "200"
    too_long = client.request("POST", "/api/v1/events/default/", bytes(3 * limits.MIB))
    assert too_long.headers[":status"] == "413"


def test_the_web_ui_is_served(client):
    build_ui()
    page = client.request("GET", "/").body.decode()
    script = "/" + re.search(r'"(assets/[^"]+\.js)"', page)[1]
    packed = client.request("GET", script, None, {"accept-encoding": "gzip, br"})
    assert packed.headers["content-encoding"] == "gzip"
    assert gzip.decompress(packed.body) == client.request("GET", script).body


@pytest.mark.parametrize("has_length", [False, True])
def test_a_body_larger_than_the_windows(client, has_length):
    spec = spec_of(arguments={"parameters": [{"name": "a", "value": "x" * 100_000}]})
    body = json.dumps({"workflow": manifest("Workflow", "a", spec)}).encode() + b" " * 2_000_000
    headers = {"content-length": str(len(body))} if has_length else {"expect": "100-continue"}
    answer = client.request("POST", "/api/v1/workflows/default/lint", body, headers)
    assert json.loads(answer.body)["spec"] == spec


def test_bodies_that_nobody_reads_do_not_use_up_the_connection(client):
    for _ in range(12):
        refused = client.request("POST", "/api/v1/events/a/", bytes(300_000), {"authorization": ""})
        assert refused.headers[":status"] == "401"
    assert client.request("POST", "/api/v1/tracking/event", b"{}").body == b"{}"


def test_a_watch_shares_its_connection(server, client):
    label = unique("watched")
    path = f"/api/v1/workflow-events/default?listOptions.labelSelector={label}"
    watch = client.begin("GET", path, {"accept": "text/event-stream"}, end=True)
    assert client.request("GET", "/healthz").body == b"{}"
    name = server.create(paused(), labels={label: "x"})
    while name.encode() not in client.answers[watch].body:
        client.read()
    assert client.answers[watch].body.startswith(b'data: {"result":')


def test_a_malformed_request_ends_only_its_stream(client):
    assert client.request("GET", "/a b").ending == "INTERNAL_ERROR"
    assert client.request("GET", "/healthz").body == b"{}"


def test_junk_ends_the_connection(client):
    client.socket.sendall(b"\x00\x00\x01\x06\x00\x00\x00\x00\x00x")  # A ping of the wrong size.
    while not client.goodbye:
        client.read()
    assert client.goodbye == "FRAME_SIZE_ERROR"


@pytest.fixture
async def serving():
    """Runs a client in a thread, against one handler that is served in this process."""

    async def serve(handler, use):
        app, listener = web.Application(), bind("127.0.0.1", 0)
        app.router.add_get("/", handler)
        server = SimpleNamespace(address=f"127.0.0.1:{listener.getsockname()[1]}", token="")
        task = asyncio.create_task(serve_on(listener, app, ServerSettings(), None))
        try:
            with Http2Client(server) as client:
                return await use(client, task)
        finally:
            task.cancel()
            await asyncio.wait([task])

    return serve


async def test_a_client_that_does_not_read_holds_the_handler_up_and_is_dropped(
    serving, monkeypatch
):
    monkeypatch.setattr(limits, "CLIENT_TIMEOUT_SECONDS", 1)
    monkeypatch.setattr(limits, "IDLE_SECONDS", 1)
    written, ended = [], asyncio.Event()

    async def endless(request):
        await (response := web.StreamResponse()).prepare(request)
        try:
            while True:
                await response.write(bytes(2**16))
                written.append(2**16)
        finally:
            ended.set()

    async def use(client, _):
        stream = client.begin("GET", "/", end=True)
        await ended.wait()
        assert (await asyncio.to_thread(client.answer, stream)).ending == "INTERNAL_ERROR"
        while not client.goodbye:
            await asyncio.to_thread(client.read)

    await serving(endless, use)
    assert 0 < sum(written) < limits.MIB


async def test_a_server_that_stops_answers_what_is_under_way(serving):
    begun, may_end = asyncio.Event(), asyncio.Event()

    async def slow(request):
        begun.set()
        await may_end.wait()
        return web.Response(body=bytes(limits.MIB))

    async def use(client, server):
        stream = client.begin("GET", "/", end=True)
        await begun.wait()
        server.cancel()
        assert (await asyncio.to_thread(client.request, "GET", "/")).ending == "REFUSED_STREAM"
        may_end.set()
        assert len((await asyncio.to_thread(client.answer, stream)).body) == limits.MIB

    await serving(slow, use)
