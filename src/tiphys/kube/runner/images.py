"""What an image runs by default, asked of its registry with the pod's own pull secrets."""

import asyncio
import base64
import logging
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

import msgspec
from cachetools import TTLCache

from tiphys.base.errors import Forbidden, NotFound, PortError, Unavailable
from tiphys.kube.client.apis import SECRETS, SERVICE_ACCOUNTS, Api
from tiphys.kube.client.client import KubeClient
from tiphys.kube.runner.registry import Credentials, Reference, parse_reference, read_image
from tiphys.spec.config.settings import Image

log = logging.getLogger(__name__)

_MOST_IMAGES = 1024
_FRESH_SECONDS = 600  # A tag may be moved to an image with another entrypoint.
_DOCKER_HUB = ("docker.io", "index.docker.io", "registry-1.docker.io")


class Entrypoints:
    def __init__(self, client: KubeClient) -> None:
        self._client = client
        # By namespace too: one tenant's secrets must not answer for another.
        self._known = TTLCache[tuple[str, str], Image](
            _MOST_IMAGES, _FRESH_SECONDS, lambda: asyncio.get_running_loop().time()
        )
        self._asking: dict[tuple[str, ...], asyncio.Task[Image]] = {}

    async def look_up(
        self, image: str, namespace: str, account: str, pull_secrets: list[str]
    ) -> Image:
        """Raises Unavailable if the fault may pass."""
        key = (namespace, image)
        if (cached := self._known.get(key)) is not None:
            return cached
        # The steps of a fan-out share one answer, and one wait for a registry that gives none.
        question = (*key, account, *pull_secrets)
        asking = self._asking.get(question)
        if asking is None:
            asking = asyncio.create_task(self._ask(image, namespace, account, pull_secrets))
            self._asking[question] = asking
            asking.add_done_callback(lambda _: self._asking.pop(question))
        found = self._known[key] = await asyncio.shield(asking)
        return found

    async def _ask(self, image: str, namespace: str, account: str, secrets: list[str]) -> Image:
        of_account = await self._read(SERVICE_ACCOUNTS, namespace, account)
        names = secrets + [
            each.get("name", "") for each in of_account.get("imagePullSecrets") or ()
        ]
        configs = [await self._read(SECRETS, namespace, name) for name in names if name]
        try:
            reference = parse_reference(image)
            return await read_image(reference, _credentials(configs, reference))
        except PortError as error:
            kind = Unavailable if isinstance(error, Unavailable) else PortError
            raise kind(
                f'failed to look-up entrypoint/cmd for image "{image}": {error}. Give the '
                "container a command, or list the image under `images` in the controller's settings"
            ) from None

    async def _read(self, api: Api, namespace: str, name: str) -> dict[str, Any]:
        try:
            body = await self._client.get(api, namespace, name)
        except (Forbidden, NotFound) as error:
            log.info("Looking an image up without %s %s: %s", api.plural, name, error)
            return {}
        return msgspec.json.decode(body, type=dict[str, Any])


def _credentials(secrets: list[dict[str, Any]], reference: Reference) -> Credentials | None:
    """The login whose address fits the image most closely, as the kubelet would try first."""
    hosts = _DOCKER_HUB if reference.host in _DOCKER_HUB else (reference.host,)
    fitting = [
        (("*" not in pattern, len(path)), login)
        for secret in secrets
        for pattern, path, login in _logins(secret)
        if reference.repository.startswith(path) and any(_fits(host, pattern) for host in hosts)
    ]
    return max(fitting, key=lambda each: each[0])[1] if fitting else None


def _fits(host: str, pattern: str) -> bool:
    """A wildcard stands within one label of the name, and the ports must be the same."""
    (name, _, port), (globs, _, wanted_port) = host.partition(":"), pattern.partition(":")
    return (
        port == wanted_port
        and name.count(".") == globs.count(".")
        and all(map(fnmatchcase, name.split("."), globs.split(".")))
    )


def _logins(secret: dict[str, Any]) -> Iterator[tuple[str, str, Credentials]]:
    """Each host and path of a pull secret, with its login. What is malformed is passed over."""
    data = secret.get("data") or {}
    try:
        config = msgspec.json.decode(
            base64.b64decode(data.get(".dockerconfigjson") or data.get(".dockercfg") or "")
        )
        entries = config.get("auths", config).items()
    except (ValueError, AttributeError):
        return
    for address, login in entries:
        host, _, path = address.split("://")[-1].partition("/")
        if path.partition("/")[0] in ("v1", "v2"):  # The API's version, and no part of a name.
            path = path.partition("/")[2]
        try:
            if login.get("username"):
                user, password = login["username"], login.get("password", "")
            else:
                user, _, password = base64.b64decode(login["auth"]).decode().partition(":")
        except (ValueError, KeyError, AttributeError, TypeError):
            continue
        yield host, path.rstrip("/"), (user, password)
