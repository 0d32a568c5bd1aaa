"""A real image registry, CNCF's Distribution, and what pushes images to it."""

import base64
import hashlib
import json
import time
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from joserfc import jwt
from joserfc.jwk import ECKey

from tests.support.servers import free_ports, program
from tiphys.artifacts import web

USER, PASSWORD = "me", "pass:wörd"
PASSWORD_FILE = f"{USER}:$2b$04$dLsGO8iGLVdQpCrwh3cL..Dzwaz8KqM.xn7AAO3gOA.EbMgVjBvw2\n"
REPOSITORY = "team/app"
# The media types of an index, a manifest and a configuration.
FORMATS = {
    "oci": ("oci.image.index.v1", "oci.image.manifest.v1", "oci.image.config.v1"),
    "docker": (
        "docker.distribution.manifest.list.v2",
        "docker.distribution.manifest.v2",
        "docker.container.image.v1",
    ),
}


@contextmanager
def registry(storage, log, certificates=None, **settings):
    """Gives its host and port. Those with one `storage` have the same images."""
    (port,) = free_ports(1)
    http = {"addr": f"127.0.0.1:{port}"}
    if certificates:
        http["tls"] = {"certificate": str(certificates.certificate), "key": str(certificates.key)}
    place = {"filesystem": {"rootdirectory": str(storage)}}
    file = log.with_suffix(".yaml")
    file.write_text(json.dumps({"version": "0.1", "storage": place, "http": http, **settings}))
    with program(["docker-registry", "serve", file], log, [port]):
        yield http["addr"]


def token_service(certificates):
    """A `web_server`'s answer, which grants the scope that is asked for to the one user."""
    certificate = x509.load_pem_x509_certificate(certificates.certificate.read_bytes())
    header = {"alg": "ES256", "x5c": [_base64(certificate.public_bytes(Encoding.DER))]}
    key = ECKey.import_key(certificates.key.read_bytes())

    def answer(request):
        if request.headers["Authorization"] != f"Basic {_base64(f'{USER}:{PASSWORD}'.encode())}":
            return 401, {}, b""
        query, now = parse_qs(urlsplit(request.path).query), int(time.time())
        kind, name, actions = query["scope"][0].split(":")
        claims = {"iss": "issuer", "aud": query["service"][0], "nbf": now, "exp": now + 600}
        claims["access"] = [{"type": kind, "name": name, "actions": actions.split(",")}]
        registry = jwt.JWSRegistry()
        registry.max_header_length = 4096  # It holds a certificate.
        token = jwt.encode(header, claims, key, registry=registry)
        return 200, {}, json.dumps({"token": token}).encode()

    return answer


class Pusher:
    """Each method gives the descriptor of what it pushed."""

    def __init__(self, host, form):
        self._url = f"http://{host}/v2/{REPOSITORY}"
        self._index, self._manifest, self._config = (
            f"application/vnd.{kind}+json" for kind in FORMATS[form]
        )

    def image(self, config, tag="", platform="linux/amd64"):
        where = dict(zip(("os", "architecture"), platform.split("/"), strict=True))
        body = json.dumps({**where, "config": config}).encode()
        blob = _describe(self._config, body)
        upload = _send("POST", f"{self._url}/blobs/uploads/")["Location"]
        _send("PUT", f"{upload}&digest={blob['digest']}", "application/octet-stream", body)
        return self._put(self._manifest, tag, config=blob, layers=[]) | {"platform": where}

    def index(self, manifests, tag=""):
        return self._put(self._index, tag, manifests=manifests)

    def _put(self, kind, tag, **fields):
        body = json.dumps({"schemaVersion": 2, "mediaType": kind, **fields}).encode()
        descriptor = _describe(kind, body)
        _send("PUT", f"{self._url}/manifests/{tag or descriptor['digest']}", kind, body)
        return descriptor


def _describe(kind, body):
    digest = f"sha256:{hashlib.sha256(body).hexdigest()}"
    return {"mediaType": kind, "size": len(body), "digest": digest}


def _send(method, url, kind="", body=b""):
    with web.send(method, url, [("content-type", kind)], body) as response:
        assert response.status in (201, 202), response.read()
        return response.headers


def _base64(data):
    return base64.b64encode(data).decode()
