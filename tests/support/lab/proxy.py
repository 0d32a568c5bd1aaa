"""A proxy in front of the lab's API server that records requests and causes faults."""

import asyncio
import json
import threading
from contextlib import suppress

from aiohttp import web
from msgspec import structs

from tiphys.base.errors import Unavailable
from tiphys.kube.client.http import HttpTransport
from tiphys.kube.client.kubeconfig import find_cluster
from tiphys.kube.client.transport import Request


def _refusal(status):
    body = {"kind": "Status", "code": status, "message": f"injected {status}"}
    return web.json_response(body, status=status, headers={"Retry-After": "1"})


class FaultProxy:
    """Runs on its own thread. Point a client at `kubeconfig`, and set the attributes at will."""

    def __init__(self, kubeconfig, connect=lambda: HttpTransport(find_cluster())):
        """`connect` is called on the proxy's thread, and gives the Transport behind it."""
        self.kubeconfig = kubeconfig
        self._connect = connect
        self.requests = []
        self.stalled = False  # Hold every new request unanswered.
        self.watch_seconds = lambda request: None  # Close that watch after so long.
        self.watch_lag = lambda request: 0  # Hold what that watch says now for so long.
        self.cut_at = None  # Break off any answer but a watch's after this many bytes.
        # Or a status to refuse with, or after the request has landed "reply lost" or "late 500".
        self.fault = lambda request: None
        self.after_landing = lambda request, status: None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        port = asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        config = {
            "current-context": "proxy",
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy"}}],
            "clusters": [{"name": "proxy", "cluster": {"server": f"http://127.0.0.1:{port}"}}],
        }
        self.kubeconfig.write_text(json.dumps(config))
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def watches_of(self, plural):
        return [r for r in self.requests if r.path.endswith(plural) and "watch" in r.query]

    async def _start(self):
        self._upstream = self._connect()
        application = web.Application(client_max_size=8 * 2**20)
        application.router.add_route("*", "/{path:.*}", self._forward)
        self._runner = web.AppRunner(application, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return self._runner.addresses[0][1]

    async def _stop(self):
        await self._runner.cleanup()
        await self._upstream.close()

    async def _forward(self, incoming):
        try:
            return await self._relay(incoming)
        except Unavailable as error:  # Either side has gone.
            return web.Response(status=502, text=str(error))

    async def _relay(self, incoming):
        headers = {
            k: incoming.headers[k] for k in ("Accept", "Content-Type") if k in incoming.headers
        }
        body = await incoming.read() or None
        request = Request(incoming.method, incoming.path, dict(incoming.query), headers, body)
        self.requests.append(structs.replace(request, body=None))
        while self.stalled:
            await asyncio.sleep(0.05)
        fault = self.fault(request) or ""
        if fault.isdigit():
            return _refusal(int(fault))
        async with self._upstream.open(request) as answer:
            self.after_landing(request, answer.status)
            if fault == "late 500":
                return _refusal(500)
            if fault == "reply lost":
                incoming.transport.abort()
                return web.Response()
            outgoing = web.StreamResponse(status=answer.status)
            outgoing.content_type = "application/json"
            await outgoing.prepare(incoming)
            with suppress(TimeoutError, ConnectionError):
                if "watch" in request.query:
                    async with asyncio.timeout(self.watch_seconds(request)):
                        await self._pass_watch(request, answer, outgoing)
                else:
                    content = b"".join([chunk async for chunk in answer.chunks])
                    await outgoing.write(content[: self.cut_at])
            return outgoing

    async def _pass_watch(self, request, answer, outgoing):
        queue = asyncio.Queue()

        async def read():
            with suppress(Unavailable):
                async for chunk in answer.chunks:
                    queue.put_nowait((self._loop.time() + self.watch_lag(request), chunk))
            queue.put_nowait(None)

        reading = asyncio.create_task(read())
        try:
            while held := await queue.get():
                await asyncio.sleep(held[0] - self._loop.time())
                await outgoing.write(held[1])
        finally:
            reading.cancel()
