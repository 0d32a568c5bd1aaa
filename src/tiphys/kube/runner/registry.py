"""The little of the OCI distribution API that reads an image's entrypoint."""

import base64
import ipaddress
import platform
import re
from typing import Any

import aiohttp
import msgspec

from tiphys.base.errors import PortError, Unavailable
from tiphys.base.tls import verifying_context
from tiphys.spec.config.settings import Image

Credentials = tuple[str, str]  # A user and a password.

_REFERENCE = re.compile(
    r"(?:(?P<host>localhost(?::\d+)?|[\w-]+(?:(?:\.[\w-]+)+(?::\d+)?|:\d+))/)?"
    r"(?P<repository>[a-z0-9][a-z0-9._-]*(?:/[a-z0-9][a-z0-9._-]*)*)"
    r"(?::(?P<tag>\w[\w.-]*))?(?:@(?P<digest>\w+:[0-9a-f]+))?",
    re.ASCII,
)
_DIGEST = re.compile(r"\w+:[0-9a-f]+", re.ASCII)
_MANIFEST_TYPES = ", ".join(
    f"application/vnd.{kind}+json"
    for kind in (
        "oci.image.index.v1",
        "oci.image.manifest.v1",
        "docker.distribution.manifest.list.v2",
        "docker.distribution.manifest.v2",
    )
)
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_MOST_NESTED_INDEXES = 4
_ANSWER_BYTES = 4 << 20
_REQUEST_SECONDS = 30


class Reference(msgspec.Struct, frozen=True):
    host: str
    repository: str
    version: str  # A tag or a digest.


def parse_reference(image: str) -> Reference:
    found = _REFERENCE.fullmatch(image)
    if found is None:
        raise PortError("that is not an image's name")
    host, repository = found["host"] or "docker.io", found["repository"]
    if host in ("docker.io", "index.docker.io"):
        host = "registry-1.docker.io"
        repository = repository if "/" in repository else f"library/{repository}"
    return Reference(host, repository, found["digest"] or found["tag"] or "latest")


async def read_image(reference: Reference, credentials: Credentials | None) -> Image:
    """Raises Unavailable if the fault may pass."""
    timeout = aiohttp.ClientTimeout(total=_REQUEST_SECONDS)
    # A proxy that the environment names is for reaching the world, not the local network.
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=verifying_context()),
        timeout=timeout,
        trust_env=not _is_local(reference),
    ) as session:
        try:
            return await _Registry(session, reference, credentials).image()
        except aiohttp.ClientConnectorCertificateError as error:
            raise PortError(f"cannot trust {reference.host}: {error.certificate_error}") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unavailable(
                f"cannot reach {reference.host}: {str(error) or 'timed out'}"
            ) from None
        except (LookupError, TypeError, AttributeError, ValueError):
            raise PortError(f"{reference.host} did not answer as a registry does") from None


def _is_local(reference: Reference) -> bool:
    name = reference.host.partition(":")[0]
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost" or name.endswith((".local", ".localhost"))
    return address.is_private and not address.is_link_local


class _Registry:
    def __init__(
        self, session: aiohttp.ClientSession, reference: Reference, credentials: Credentials | None
    ) -> None:
        self._session = session
        self._reference = reference
        self._scheme = "https"
        self._authorization: dict[str, str] = {}
        self._login: dict[str, str] = {}
        if credentials is not None:
            encoded = base64.b64encode(":".join(credentials).encode()).decode()
            self._login = {"Authorization": f"Basic {encoded}"}

    async def image(self) -> Image:
        try:
            manifest = await self._get("manifests", self._reference.version)
        except (aiohttp.ClientConnectorError, aiohttp.ServerDisconnectedError) as error:
            # As for other clients of registries, only a local one may lack TLS.
            is_forged = isinstance(error, aiohttp.ClientConnectorCertificateError)
            if is_forged or not _is_local(self._reference):
                raise
            self._scheme = "http"
            manifest = await self._get("manifests", self._reference.version)
        for _ in range(_MOST_NESTED_INDEXES):
            if "manifests" not in manifest:
                break
            manifest = await self._get("manifests", _digest_of(_for_this_machine(manifest)))
        config = (await self._get("blobs", _digest_of(manifest["config"]))).get("config") or {}
        words = {"entrypoint": config.get("Entrypoint") or [], "cmd": config.get("Cmd") or []}
        return msgspec.convert(words, Image)

    async def _get(self, kind: str, version: str) -> Any:
        reference = self._reference
        url = f"{self._scheme}://{reference.host}/v2/{reference.repository}/{kind}/{version}"
        accept = {"Accept": _MANIFEST_TYPES}
        async with self._session.get(url, headers=accept | self._authorization) as response:
            if response.status != 401 or self._authorization:
                return await _read_json(response)
            challenge = response.headers.get("WWW-Authenticate", "")
        self._authorization = await self._authorize(challenge)
        async with self._session.get(url, headers=accept | self._authorization) as response:
            return await _read_json(response)

    async def _authorize(self, challenge: str) -> dict[str, str]:
        if not challenge.lower().startswith("bearer"):
            return self._login
        fields = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
        own_origin = f"{self._scheme}://{self._reference.host}/"
        if not fields["realm"].startswith(("https://", own_origin)):
            raise PortError("the registry asks for a login without TLS")
        scope = f"repository:{self._reference.repository}:pull"
        query = {"service": fields.get("service", ""), "scope": scope}
        async with self._session.get(
            fields["realm"], params=query, headers=self._login
        ) as response:
            answer = await _read_json(response)
        return {"Authorization": f"Bearer {answer.get('token') or answer['access_token']}"}


async def _read_json(response: aiohttp.ClientResponse) -> Any:
    if response.status != 200:
        kind = Unavailable if response.status in (408, 429) or response.status >= 500 else PortError
        raise kind(f"the registry answered with status {response.status}")
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > _ANSWER_BYTES:
            raise PortError("the registry's answer is too large")
    return msgspec.json.decode(body)


def _digest_of(descriptor: Any) -> str:
    digest: str = descriptor["digest"]
    if not _DIGEST.fullmatch(digest):
        raise ValueError(digest)
    return digest


def _for_this_machine(index: Any) -> Any:
    """The pod may land on another architecture, but entrypoints seldom differ among them."""
    architecture = _ARCHITECTURES.get(platform.machine(), platform.machine())
    of_linux = [
        each for each in index["manifests"] if each.get("platform", {}).get("os") == "linux"
    ]
    same = [each for each in of_linux if each["platform"].get("architecture") == architecture]
    return (same or of_linux or index["manifests"])[0]
