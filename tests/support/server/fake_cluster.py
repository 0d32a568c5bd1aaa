"""The simulator's API server on a loopback port, for real `tiphys server --kube` processes."""

import asyncio
import json
import threading
from collections import defaultdict

from aiohttp import web

from tests.support.server.harness import Server
from tests.support.simulator.api_server import ApiServer, route
from tests.support.simulator.objects import Refusal
from tiphys.kube.client.transport import Request

NAMESPACE = "argo"


class FakeCluster:
    """`tokens` are the users that it knows. `refused` holds pairs of a method and a plural.

    The user `stranger` may do nothing. One in `readers` may only read, in the namespaces given.
    """

    def __init__(self, folder):
        self.tokens, self.refused = {"own", "alice", "bob", "stranger"}, set()
        self.readers = {}
        self.users = defaultdict(list)  # By plural, who made each request.
        self.paths, self._logs = [], {}
        self.argo_kinds = ["workflows", "sensors", "eventsources"]  # What discovery lists.
        self._folder, self._model = folder, ApiServer()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)

    def __enter__(self):
        self._thread.start()
        port = asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        kubeconfig = {
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": {"server": f"http://127.0.0.1:{port}"}}],
            "users": [{"name": "it", "user": {"token": "own"}}],
        }
        (self._folder / "kubeconfig").write_text(json.dumps(kubeconfig))
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def replica(self, *flags):
        scope = ["--kube", f"--kubeconfig={self._folder / 'kubeconfig'}", "-n", NAMESPACE]
        flags = (*scope, "--secure=false", *flags)
        return Server(self._folder, *flags, namespace=NAMESPACE, token="Bearer alice")

    def create(self, plural, body, namespace=NAMESPACE):
        self._do(lambda objects: objects.create(plural, namespace, body))

    def patch(self, plural, name, changes):
        self._do(lambda objects: objects.patch(plural, (NAMESPACE, name), changes))

    def run_pod(self, name, labels, lines):
        self._logs[name] = "".join(f"{line}\n" for line in lines)
        pod = {
            "metadata": {"name": name, "labels": labels},
            "spec": {"containers": [{"name": "a"}]},
        }
        self.create("pods", pod)
        status = {"phase": "Running", "containerStatuses": [{"name": "a", "containerID": name}]}
        self._do(lambda objects: objects.patch("pods", (NAMESPACE, name), {"status": status}))

    def delete_pods(self):
        while self._logs:
            self.delete("pods", self._logs.popitem()[0])

    def delete(self, plural, name):
        self._do(lambda objects: objects.delete(plural, (NAMESPACE, name)))

    def _do(self, change):
        async def do():
            change(self._model.objects)

        asyncio.run_coroutine_threadsafe(do(), self._loop).result()

    async def _start(self):
        server = web.Server(self._answer, handler_cancellation=True)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return self._runner.addresses[0][1]

    async def _answer(self, given):
        body = await given.read()
        if given.path == "/apis/argoproj.io/v1alpha1":
            return web.json_response({"resources": [{"name": name} for name in self.argo_kinds]})
        request = Request(given.method, given.path, dict(given.query), given.headers, body)
        user, plural = given.headers["Authorization"].removeprefix("Bearer "), route(given.path)[0]
        self.users[plural].append(user)
        self.paths.append(given.path)
        if user not in self.tokens:
            return web.json_response(Refusal(401, "Unauthorized", "").status, status=401)
        is_allowed = user != "stranger"
        if user in self.readers:
            asked = json.loads(body or "{}").get("spec", {}).get("resourceAttributes", {})
            reads = given.method == "GET" or asked.get("verb") in ("get", "list", "watch")
            is_allowed = (
                reads and asked.get("namespace", route(given.path)[1]) in self.readers[user]
            )
        if (given.method, plural) in self.refused or not (is_allowed or "selfsubject" in plural):
            return web.json_response(Refusal(403, "Forbidden", "forbidden").status, status=403)
        if plural.startswith("selfsubject"):
            status = {"userInfo": {"username": user}, "allowed": is_allowed}
            return web.json_response({"status": status})
        if given.path.endswith("/log"):
            return web.Response(text=self._logs[route(given.path)[2]])
        if "watch" not in given.query:
            status, body = self._model.answer(request)
            return web.Response(status=status, body=body, content_type="application/json")
        lines, response = asyncio.Queue(), web.StreamResponse()
        await response.prepare(given)
        stop = self._model.watch(request, lines.put_nowait)
        try:
            while True:
                await response.write(await lines.get())
        finally:
            stop()
