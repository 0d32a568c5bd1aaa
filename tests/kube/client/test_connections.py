"""How many connections stay open, against a server of the test's own."""

import asyncio
import socket

import pytest
from aiohttp import web

from tests.support.kube import kubeconfig
from tiphys.base.errors import Unavailable
from tiphys.kube.client import http
from tiphys.kube.client.apis import PODS
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.http import BULKY_BYTES, HttpTransport
from tiphys.kube.client.kubeconfig import find_cluster


class Server:
    def __init__(self):
        self.used = []  # The connection of each request.
        self.together = asyncio.Barrier(1)

    async def answer(self, request):
        self.used.append(request.transport)
        await request.read()
        await self.together.wait()
        return web.json_response({})

    def open_connections(self):
        return sum(not each.is_closing() for each in set(self.used))


@pytest.fixture
def server():
    return Server()


@pytest.fixture
async def client(server, tmp_path):
    runner = web.ServerRunner(web.Server(server.answer))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    path = kubeconfig(tmp_path / "config", f"http://127.0.0.1:{runner.addresses[0][1]}", {})
    async with KubeClient(HttpTransport(find_cluster(path))) as client:
        yield client
    await runner.cleanup()


async def burst(server, client, calls):
    server.together = asyncio.Barrier(calls)
    await asyncio.gather(*(client.get(PODS, "ns", "p") for _ in range(calls)))
    server.together = asyncio.Barrier(1)


async def test_a_trickle_of_calls_does_not_keep_a_bursts_connections_open(
    server, client, monkeypatch
):
    monkeypatch.setattr(http, "KEEP_ALIVE_SECONDS", 0.5)
    await burst(server, client, 20)
    async with asyncio.timeout(30):
        while server.open_connections() > 2:
            await client.get(PODS, "ns", "p")
            await asyncio.sleep(0.3)


async def test_a_second_burst_opens_no_connection(server, client):
    await burst(server, client, 20)
    await burst(server, client, 20)
    assert len(set(server.used)) == 20


async def test_large_bodies_grow_the_buffers_of_few_connections(server, client):
    for _ in range(3):
        await client.create(PODS, "ns", b" " * (BULKY_BYTES + 1))
        await client.create(PODS, "ns", b" ")
    assert len(set(server.used[::2])) == 1
    assert not set(server.used[::2]) & set(server.used[1::2])


async def test_a_server_that_never_shakes_hands_gives_the_same_words_for_any_call(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(http, "CONNECT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        address = f"https://127.0.0.1:{mute.getsockname()[1]}"
        access = find_cluster(kubeconfig(tmp_path / "config", address, {}))
        async with KubeClient(HttpTransport(access), attempts=1) as client:
            with pytest.raises(Unavailable, match=f"^cannot reach {address}: no connection in"):
                await client.get(PODS, "ns", "p")


async def test_closing_ends_the_calls_that_are_under_way(server, client):
    server.together = asyncio.Barrier(2)
    call = asyncio.create_task(client.create(PODS, "ns", {}))
    async with asyncio.timeout(30):
        while not server.used:
            await asyncio.sleep(0.01)
        await client.close()
        with pytest.raises(Unavailable):
            await call
    await server.together.wait()
