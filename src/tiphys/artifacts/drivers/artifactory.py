"""Artifactory: HTTP with a user and a password, which also deletes."""

from contextlib import suppress

from tiphys.artifacts import web
from tiphys.artifacts.driver import Driver, Secrets, secret_text
from tiphys.artifacts.drivers.http import HttpDriver
from tiphys.artifacts.errors import ArtifactNotFound
from tiphys.base.retrying import with_retries
from tiphys.spec.types.artifact import ArtifactoryArtifact


class ArtifactoryDriver(HttpDriver):
    name = "artifactory"

    def delete(self, key: str, *, is_file: bool = False) -> None:
        with suppress(ArtifactNotFound):
            with_retries(lambda: self._send("DELETE").close(), web.Unreachable)


def open_driver(details: ArtifactoryArtifact, secrets: Secrets) -> Driver:
    user = secret_text(secrets, details.username_secret)
    password = secret_text(secrets, details.password_secret)
    headers = [web.basic_authorization(user, password)] if user or password else []
    return ArtifactoryDriver(details.url, headers)
