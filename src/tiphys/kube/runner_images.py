"""What an image runs by default, asked of its registry with the pod's own pull secrets."""

import asyncio
import base64
import logging
from typing import Any

import msgspec

from tiphys.kube.apis import SECRETS, SERVICE_ACCOUNTS, Api
from tiphys.kube.client import KubeClient
from tiphys.kube.runner_registry import Credentials, parse_reference, read_image
from tiphys.ports.errors import Forbidden, NotFound, PortError
from tiphys.spec.config import Image

log = logging.getLogger(__name__)

_REMEMBERED = 1024
_FRESH_SECONDS = 600  # A tag may be moved to an image with another entrypoint.
_DOCKER_HUB = ("docker.io", "index.docker.io", "registry-1.docker.io")


class Entrypoints:
    def __init__(self, client: KubeClient) -> None:
        self._client = client
        # By namespace too: one tenant's secrets must not answer for another.
        self._known: dict[tuple[str, str], tuple[Image, float]] = {}
        self._turns: dict[tuple[str, str], asyncio.Lock] = {}

    async def look_up(
        self, image: str, namespace: str, account: str, pull_secrets: list[str]
    ) -> Image:
        key, now = (namespace, image), asyncio.get_running_loop().time
        try:
            # The steps of a fan-out wait for one answer.
            async with self._turns.setdefault(key, asyncio.Lock()):
                known = self._known.get(key)
                if known is None or now() - known[1] > _FRESH_SECONDS:
                    known = await self._ask(image, namespace, account, pull_secrets), now()
                    self._known[key] = known
                    if len(self._known) > _REMEMBERED:
                        del self._known[next(iter(self._known))]
                return known[0]
        finally:
            self._turns.pop(key, None)

    async def _ask(self, image: str, namespace: str, account: str, secrets: list[str]) -> Image:
        of_account = await self._read(SERVICE_ACCOUNTS, namespace, account)
        names = secrets + [
            each.get("name", "") for each in of_account.get("imagePullSecrets") or ()
        ]
        configs = [await self._read(SECRETS, namespace, name) for name in names if name]
        try:
            reference = parse_reference(image)
            logins = (_credentials(each, reference.host, reference.repository) for each in configs)
            return await read_image(reference, next(filter(None, logins), None))
        except PortError as error:
            raise PortError(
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


def _credentials(secret: dict[str, Any], host: str, repository: str) -> Credentials | None:
    """The login that a pull secret has for the repository. A malformed secret has none."""
    data = secret.get("data") or {}
    hosts = _DOCKER_HUB if host in _DOCKER_HUB else (host,)
    try:
        config = msgspec.json.decode(
            base64.b64decode(data.get(".dockerconfigjson") or data.get(".dockercfg") or "")
        )
        for address, login in config.get("auths", config).items():
            entry_host, _, path = address.split("://")[-1].rstrip("/").partition("/")
            if entry_host in hosts and (path in ("", "v1", "v2") or repository.startswith(path)):
                if login.get("username"):
                    return login["username"], login.get("password", "")
                user, _, password = base64.b64decode(login["auth"]).decode().partition(":")
                return user, password
    except (ValueError, KeyError, AttributeError, TypeError):
        pass
    return None
