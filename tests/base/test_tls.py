"""Each client trusts a bundle that holds only an intermediate authority, and no stranger."""

import asyncio
import datetime
import ipaddress
import json
import ssl
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.artifacts import read, secret
from tests.support.bucket_stub import FOUND, in_bucket
from tests.support.kube import kubeconfig
from tests.support.servers import web_server
from tiphys.artifacts import web
from tiphys.artifacts.drivers import objects
from tiphys.artifacts.errors import ArtifactError
from tiphys.base.errors import PortError
from tiphys.client.http import Connection
from tiphys.kube.client.apis import PODS
from tiphys.kube.client.client import KubeClient
from tiphys.kube.client.http import HttpTransport
from tiphys.kube.client.kubeconfig import find_cluster
from tiphys.kube.runner.registry import parse_reference, read_image
from tiphys.server.auth import oidc
from tiphys.service.options import Options

# One document that each of the clients accepts.
ANSWER = {"config": {"digest": "sha256:0a"}} | dict.fromkeys(
    ("authorization_endpoint", "token_endpoint", "jwks_uri"), "https://provider.example"
)


@pytest.fixture
def server(tmp_path):
    now, pem = datetime.datetime.now(datetime.UTC), serialization.Encoding.PEM
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    issuer, issuer_key = "root", ec.generate_private_key(ec.SECP256R1())
    for name in ("root", "intermediate", "server"):
        key = issuer_key if name == "root" else ec.generate_private_key(ec.SECP256R1())
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string(f"CN={issuer}"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - datetime.timedelta(days=1),
            not_valid_after=now + datetime.timedelta(days=1),
        ).add_extension(address if name == "server" else x509.BasicConstraints(True, None), True)
        (tmp_path / name).write_bytes(builder.sign(issuer_key, hashes.SHA256()).public_bytes(pem))
        issuer, issuer_key = name, key
    form = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    (tmp_path / "key").write_bytes(key.private_bytes(pem, *form))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server", tmp_path / "key")
    with web_server(lambda _: (200, FOUND, json.dumps(ANSWER).encode()), tls) as server:
        yield server


async def cluster(server, bundle, monkeypatch):
    path = Path(kubeconfig(bundle.with_name("config"), server.url, {}))
    config = json.loads(path.read_text())
    config["clusters"][0]["cluster"]["certificate-authority"] = str(bundle)
    path.write_text(json.dumps(config))
    async with KubeClient(HttpTransport(find_cluster(str(path)))) as client:
        await client.create(PODS, "default", {})


async def provider(server, bundle, monkeypatch):
    settings = oidc.SsoSettings(issuer=server.url, root_ca=bundle.read_text())
    await oidc.Provider(settings, "id", "secret")._discover()


async def http(server, bundle, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(bundle))
    (await asyncio.to_thread(web.send, "GET", server.url)).close()


async def registry(server, bundle, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(bundle))
    await read_image(parse_reference(f"{server.host}/app"), None)


async def remote(server, bundle, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(bundle))
    connection = Connection(Options(server=server.url))
    try:
        await connection.send("GET", "api/v1/version", None)
    finally:
        await connection.close()


async def s3(server, bundle, monkeypatch, key="k"):
    monkeypatch.setitem(objects.RETRIES, "max_retries", 0)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    place = in_bucket("s3", server, key, caSecret=secret(bundle.read_text()))
    await asyncio.to_thread(read, place)


async def s3_sdk(server, bundle, monkeypatch):
    await s3(server, bundle, monkeypatch, key="only//boto3/takes")


@pytest.mark.parametrize("ask", [cluster, provider, http, registry, remote, s3, s3_sdk])
async def test_an_intermediate_authority_is_an_anchor(ask, server, tmp_path, monkeypatch):
    # The server does not send the intermediate one, so the root alone vouches for nothing.
    with pytest.raises((PortError, ArtifactError), match="certificate"):
        await ask(server, tmp_path / "root", monkeypatch)
    assert not server.requests
    await ask(server, tmp_path / "intermediate", monkeypatch)
    assert server.requests
