"""The look-up of entrypoints, against a real registry."""

import base64
import json
import platform
import shutil
from types import SimpleNamespace

import pytest

from tests.support.distribution import (
    FORMATS,
    PASSWORD,
    PASSWORD_FILE,
    REPOSITORY,
    USER,
    Pusher,
    registry,
    token_service,
)
from tests.support.servers import make_certificates, web_server
from tiphys.base.errors import PortError, Unavailable
from tiphys.kube.runner.images import Entrypoints
from tiphys.spec.config.settings import Image

SIMPLE = Image(["enter"], ["argument"])


@pytest.fixture(scope="module")
def distribution(tmp_path_factory):
    """A registry with neither TLS nor a login, and its storage, which has the tag `simple`."""
    if not shutil.which("docker-registry"):
        pytest.skip("needs a registry: run .ci/setup/55-unpacked-servers.sh")
    folder = tmp_path_factory.mktemp("registry")
    with registry(folder / "storage", folder / "log") as host:
        Pusher(host, "oci").image({"Entrypoint": ["enter"], "Cmd": ["argument"]}, "simple")
        yield SimpleNamespace(host=host, storage=folder / "storage")


@pytest.fixture
def certificates(tmp_path, monkeypatch):
    made = make_certificates(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(made.authority))
    return made


async def look_up(host, version=":simple", password=None):
    async def get(api, namespace, name):
        config = json.dumps({"auths": {host: {"username": USER, "password": password}}})
        data = {".dockerconfigjson": base64.b64encode(config.encode()).decode()}
        return json.dumps({"data": data}).encode()

    entrypoints, secrets = Entrypoints(SimpleNamespace(get=get)), ["pull"] if password else []
    return await entrypoints.look_up(f"{host}/{REPOSITORY}{version}", "ns", "default", secrets)


async def refusal(*arguments, **more):
    """The message of a fault that is not tried again."""
    with pytest.raises(PortError) as caught:
        await look_up(*arguments, **more)
    assert not isinstance(caught.value, Unavailable)
    return str(caught.value)


@pytest.mark.parametrize("form", FORMATS)
async def test_an_image_is_found_by_tag_or_digest(distribution, form):
    digest = Pusher(distribution.host, form).image({"Cmd": ["sh"]}, form)["digest"]
    for version in (f":{form}", f"@{digest}", f":absent@{digest}"):
        assert await look_up(distribution.host, version) == Image([], ["sh"])
    assert "status 404" in await refusal(distribution.host, ":absent")


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    ("machine", "chosen"), [("x86_64", "amd64"), ("aarch64", "arm64"), ("riscv64", "s390x")]
)
async def test_an_index_gives_this_machines_image(distribution, monkeypatch, form, machine, chosen):
    platforms = ["unknown/unknown", "windows/amd64", "linux/s390x", "linux/arm64", "linux/amd64"]
    pusher = Pusher(distribution.host, form)
    pusher.index([pusher.image({"Entrypoint": [each]}, platform=each) for each in platforms], "all")
    monkeypatch.setattr(platform, "machine", lambda: machine)
    assert await look_up(distribution.host, ":all") == Image([f"linux/{chosen}"], [])


async def test_an_index_may_hold_another(distribution):
    pusher = Pusher(distribution.host, "oci")
    inner = pusher.index([pusher.image({"Cmd": ["deep"]})])
    pusher.index([inner], "nested")
    assert await look_up(distribution.host, ":nested") == Image([], ["deep"])
    for _ in range(10):
        inner = pusher.index([inner], "bottomless")
    assert "as a registry does" in await refusal(distribution.host, ":bottomless")


async def test_a_password_over_tls(distribution, certificates, tmp_path, monkeypatch):
    (tmp_path / "users").write_text(PASSWORD_FILE)
    auth = {"htpasswd": {"realm": "images", "path": str(tmp_path / "users")}}
    with registry(distribution.storage, tmp_path / "log", certificates, auth=auth) as host:
        assert await look_up(host, password=PASSWORD) == SIMPLE
        for password in (None, "wrong"):
            assert "status 401" in await refusal(host, password=password)
        other_name = host.replace("127.0.0.1", "localhost")
        assert "Hostname mismatch" in await refusal(other_name, password=PASSWORD)
        monkeypatch.delenv("SSL_CERT_FILE")
        assert "cannot trust" in await refusal(host, password=PASSWORD)


async def test_a_token_stays_with_a_registry_that_keeps_blobs_elsewhere(
    distribution, certificates, tmp_path
):
    def blob(request):
        return 200, {}, (distribution.storage / request.path.lstrip("/")).read_bytes()

    with (
        web_server(token_service(certificates), certificates.tls) as tokens,
        web_server(blob, certificates.tls) as bucket,
    ):
        token = {"realm": f"{tokens.url}/token", "service": "images", "issuer": "issuer"}
        settings = {
            "auth": {"token": token | {"rootcertbundle": str(certificates.authority)}},
            "middleware": {"storage": [{"name": "redirect", "options": {"baseurl": bucket.url}}]},
        }
        with registry(distribution.storage, tmp_path / "log", certificates, **settings) as host:
            assert await look_up(host, password=PASSWORD) == SIMPLE
            assert "status 401" in await refusal(host, password="wrong")
    assert [request.headers["Authorization"] for request in bucket.requests] == [None]
