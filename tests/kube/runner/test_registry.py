import asyncio
import base64
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tiphys.base.errors import NotFound, PortError, Unavailable
from tiphys.kube.runner.images import Entrypoints
from tiphys.kube.runner.registry import Reference, parse_reference
from tiphys.spec.config.settings import Image

LOGIN = base64.b64encode(b"me:secret").decode()
DOCUMENTS = {
    "manifests/v1": {
        "manifests": [
            {"digest": "sha256:0f", "platform": {"os": "unknown"}},
            {"digest": "sha256:0a", "platform": {"os": "linux"}},
        ]
    },
    "manifests/sha256:0a": {"config": {"digest": "sha256:0b"}},
    "blobs/sha256:0b": {"config": {"Entrypoint": ["enter"], "Cmd": None}},
    "manifests/odd": [],
}


@pytest.fixture
async def registry():
    async def answer(request):
        server.requests += 1
        if server.is_down:
            return web.Response(status=503)
        if request.path == "/token":
            is_known = request.headers.get("Authorization") == f"Basic {LOGIN}"
            return web.json_response({"token": "pass"}, status=200 if is_known else 403)
        if request.headers.get("Authorization") != "Bearer pass":
            challenge = f'Bearer realm="http://{request.host}/token",service="s"'
            return web.Response(status=401, headers={"WWW-Authenticate": challenge})
        document = DOCUMENTS.get(request.path.removeprefix("/v2/team/app/"))
        return web.json_response(document, status=404 if document is None else 200)

    app = web.Application()
    app.router.add_get("/{path:.*}", answer)
    async with TestServer(app) as server:
        server.requests, server.address = 0, f"127.0.0.1:{server.port}"
        server.is_down = False
        yield server


class Secrets:
    """A cluster in which the account `default` of the namespace `ours` has a pull secret."""

    def __init__(self, host, others=()):
        logins = {each: {"username": "other"} for each in others}
        config = json.dumps({"auths": logins | {f"https://{host}": {"auth": LOGIN}}})
        self._objects = {
            "default": {"imagePullSecrets": [{"name": "absent"}, {"name": "pull"}]},
            "pull": {"data": {".dockerconfigjson": base64.b64encode(config.encode()).decode()}},
        }

    async def get(self, api, namespace, name):
        if namespace != "ours" or name not in self._objects:
            raise NotFound(name)
        return json.dumps(self._objects[name]).encode()


async def test_an_entrypoint_is_asked_for_once_with_the_pods_own_secrets(registry):
    entrypoints, image = Entrypoints(Secrets(registry.address)), f"{registry.address}/team/app:v1"
    assert await entrypoints.look_up(image, "ours", "default", []) == Image(["enter"], [])
    requests = registry.requests
    await entrypoints.look_up(image, "ours", "default", [])
    assert registry.requests == requests
    with pytest.raises(PortError, match="status 403"):
        await entrypoints.look_up(image, "theirs", "default", [])


@pytest.mark.parametrize(("tag", "words"), [("v2", "status 404"), ("odd", "as a registry does")])
async def test_a_failed_look_up_says_what_to_do(registry, tag, words):
    entrypoints, image = (
        Entrypoints(Secrets(registry.address)),
        f"{registry.address}/team/app:{tag}",
    )
    with pytest.raises(PortError, match=f"{words}. Give the container a command") as raised:
        await entrypoints.look_up(image, "ours", "default", [])
    assert not isinstance(raised.value, Unavailable)


async def test_an_outage_is_a_passing_fault_that_a_fan_out_meets_once(registry):
    entrypoints, image = Entrypoints(Secrets(registry.address)), f"{registry.address}/team/app:v1"
    registry.is_down = True
    asked = (entrypoints.look_up(image, "ours", "default", []) for _ in range(5))
    faults = await asyncio.gather(*asked, return_exceptions=True)
    assert ([type(each) for each in faults], registry.requests) == ([Unavailable] * 5, 1)
    registry.is_down = False
    assert await entrypoints.look_up(image, "ours", "default", []) == Image(["enter"], [])
    await registry.close()
    with pytest.raises(Unavailable, match="cannot reach"):
        await entrypoints.look_up(image + "x", "ours", "default", [])


@pytest.mark.parametrize(
    ("address", "others", "is_used"),
    [
        ("*.0.0.1:{}", [], True),
        ("12*.*.*.1:{}/v2/team", [], True),
        ("*.0.1:{}", [], False),
        ("*.0.0.1", [], False),
        ("*.0.0.1:{}/others", [], False),
        ("127.0.0.1:{}", ["*.0.0.1:{}"], True),
        ("127.0.0.1:{}/team", ["127.0.0.1:{}"], True),
    ],
)
async def test_the_closest_pull_secret_is_used(registry, address, others, is_used):
    secrets = Secrets(address.format(registry.port), [o.format(registry.port) for o in others])
    asked = Entrypoints(secrets).look_up(f"{registry.address}/team/app:v1", "ours", "default", [])
    (answer,) = await asyncio.gather(asked, return_exceptions=True)
    assert (answer == Image(["enter"], [])) == is_used


@pytest.mark.parametrize(
    ("image", "parts"),
    [
        ("alpine", ("registry-1.docker.io", "library/alpine", "latest")),
        ("python:3.11", ("registry-1.docker.io", "library/python", "3.11")),
        ("team/app:1", ("registry-1.docker.io", "team/app", "1")),
        ("localhost/app", ("localhost", "app", "latest")),
        ("images.example:5000/a/b:1@sha256:ab", ("images.example:5000", "a/b", "sha256:ab")),
    ],
)
def test_image_names_are_read_as_a_container_runtime_reads_them(image, parts):
    assert parse_reference(image) == Reference(*parts)
