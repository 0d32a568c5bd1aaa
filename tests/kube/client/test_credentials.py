"""Kubeconfigs and credentials, against a server of the test's own that knows one token."""

import json
import os
import sys

import pytest
from aiohttp import web

from tests.support.kube import kubeconfig
from tiphys.base.errors import PortError, Throttled, Unauthorized
from tiphys.kube.client.apis import PODS
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.http import HttpTransport
from tiphys.kube.client.kubeconfig import find_cluster, in_cluster

PLUGIN = """#!{python}
import json, os, pathlib
here = pathlib.Path(__file__).parent
request = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
with open(here / "calls", "a") as calls:
    print(json.dumps(request), file=calls)
status = {{"token": (here / "token").read_text(), "expirationTimestamp": os.environ["EXPIRY"]}}
print(json.dumps({{"apiVersion": request["apiVersion"], "status": status}}))
"""


class Server:
    token = "first"

    async def answer(self, request):
        if request.path.endswith("busy"):
            return web.Response(status=429, headers={"Retry-After": "7"})
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            return web.json_response({"message": "Unauthorized"}, status=401)
        return web.json_response(request.headers.getall("Impersonate-Group", []))


@pytest.fixture
async def server():
    server = Server()
    runner = web.ServerRunner(web.Server(server.answer))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    server.address = f"http://127.0.0.1:{runner.addresses[0][1]}"
    yield server
    await runner.cleanup()


@pytest.fixture
def connect(server, tmp_path):
    def connect(**user):
        access = find_cluster(kubeconfig(tmp_path / "config", server.address, user))
        return KubeClient(HttpTransport(access), attempts=1)

    return connect


async def test_a_rotated_token_file_is_read_again(server, connect, tmp_path):
    (tmp_path / "token").write_text("first\n")
    async with connect(tokenFile="token") as client:
        assert await client.get(PODS, "ns", "p") == b"[]"
        server.token = "second"
        with pytest.raises(Unauthorized):
            await client.get(PODS, "ns", "p")
        (tmp_path / "token").write_text("second")
        assert await client.create(PODS, "ns", {}) == b"[]"


@pytest.mark.parametrize(
    ("expiry", "runs"), [("2999-01-01T00:00:00Z", 2), ("2000-01-01T00:00:00Z", 3)]
)
async def test_a_plugin_runs_again_when_its_token_expires_or_is_refused(
    server, connect, tmp_path, expiry, runs
):
    (tmp_path / "plugin").write_text(PLUGIN.format(python=sys.executable))
    (tmp_path / "plugin").chmod(0o755)
    (tmp_path / "token").write_text("first")
    plugin = {
        "command": "./plugin",
        "args": None,
        "env": [{"name": "EXPIRY", "value": expiry}],
        "provideClusterInfo": True,
    }
    async with connect(exec=plugin) as client:
        await client.get(PODS, "ns", "p")
        await client.get(PODS, "ns", "p")
        server.token = "second"
        (tmp_path / "token").write_text("second")
        await client.get(PODS, "ns", "p")
    calls = (tmp_path / "calls").read_text().splitlines()
    assert len(calls) == runs
    assert json.loads(calls[0])["spec"]["cluster"] == {"server": server.address}


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("./absent", "cannot be run.*Install it"),
        ("false", "exit code 1"),
        ("true", "did not print"),
    ],
)
async def test_a_plugin_that_fails_is_named(connect, command, words):
    async with connect(exec={"command": command, "installHint": "Install it"}) as client:
        with pytest.raises(Unauthorized, match=words):
            await client.get(PODS, "ns", "p")


async def test_a_caller_is_not_given_our_impersonation(connect):
    async with connect(**{"token": "first", "as": "me", "as-groups": ["a", "b"]}) as client:
        assert json.loads(await client.get(PODS, "ns", "p")) == ["a", "b"]
        assert await client.acting_as("Bearer first").get(PODS, "ns", "p") == b"[]"
        with pytest.raises(Unauthorized):
            await client.acting_as("").get(PODS, "ns", "p")


async def test_retry_after_is_passed_on(connect):
    async with connect(token="first") as client:
        with pytest.raises(Throttled) as raised:
            await client.get(PODS, "ns", "busy")
    assert raised.value.retry_after == 7


def test_the_first_of_several_kubeconfigs_wins(tmp_path, monkeypatch):
    files = [kubeconfig(tmp_path / name, f"{name}.test", {}, name) for name in ("one", "two")]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join([str(tmp_path / "absent"), *files]))
    assert (find_cluster().server, find_cluster().namespace) == ("https://one.test", "one")
    assert find_cluster(context="two").server == "https://two.test"
    with pytest.raises(PortError, match=r"no context 'three'\. There are: one, two"):
        find_cluster(context="three")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a: b\ntoken: 'secret", r"config:2: the kubeconfig is not valid YAML$"),
        ("[1]", "is not a kubeconfig"),
        ("users: [1]", "is not a kubeconfig"),
        ("", "no current-context"),
        ("{current-context: a, contexts: [{name: a, context: {}}]}", "context 'a'.*cluster"),
    ],
)
def test_a_bad_kubeconfig_is_explained(tmp_path, text, words):
    (tmp_path / "config").write_text(text)
    with pytest.raises(PortError, match=words):
        find_cluster(str(tmp_path / "config"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_kubeconfig_is_read_as_windows_and_jq_write_it(tmp_path, encoding):
    cluster = {"server": "https://127.0.0.1", "certificate-authority-data": "UEVN\nUEVN\n"}
    content = {
        "current-context": "zoë",
        "contexts": [{"name": "zoë", "context": {"cluster": "c", "namespace": "team"}}],
        "clusters": [{"name": "c", "cluster": cluster}],
    }
    text = json.dumps(content, indent="\t", ensure_ascii=False)
    (tmp_path / "config").write_text(text, encoding=encoding)
    access = find_cluster(str(tmp_path / "config"))
    assert (access.namespace, access.authority) == ("team", "PEMPEM")


async def test_a_pod_uses_its_service_account(tmp_path, monkeypatch):
    for name, text in {"namespace": "argo", "ca.crt": "PEM", "token": "t"}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "2001:db8::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")
    access = in_cluster(tmp_path)
    assert (access.server, access.namespace) == ("https://[2001:db8::1]:443", "argo")
    assert (await access.credentials().current()).authorization == "Bearer t"
