"""A file at a URL: GET loads it and PUT saves it."""

import json
import ssl
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import parse_qsl, quote_plus, urlencode

from tiphys.artifacts import web
from tiphys.artifacts.driver import Driver, Secrets, secret_text
from tiphys.artifacts.errors import ArtifactError, ArtifactNotFound
from tiphys.artifacts.files import write_chunks
from tiphys.base.retrying import with_retries
from tiphys.base.tls import load_pem, verifying_context
from tiphys.spec.types.artifact import ClientCertAuth, HTTPArtifact, HTTPAuth, OAuth2Auth

_MAX_TOKEN_BYTES = 1 << 20


class HttpDriver(Driver):
    name = "http"

    def __init__(
        self, url: str, headers: list[tuple[str, str]], tls: ssl.SSLContext | None = None
    ) -> None:
        self._url, self._headers, self._tls = url, headers, tls

    def stream(self, key: str) -> Iterator[bytes]:
        return web.read_body(with_retries(lambda: self._send("GET"), web.Unreachable))

    def load(self, key: str, destination: Path) -> None:
        with_retries(
            lambda: write_chunks(web.read_body(self._send("GET")), destination), web.Unreachable
        )

    def save(self, source: Path, key: str) -> None:
        if source.is_dir():
            raise ArtifactError(f"{self.name} cannot hold a folder: remove `archive: none`")
        with_retries(lambda: self._send("PUT", source).close(), web.Unreachable)

    def _send(self, method: str, body: Path | None = None) -> web.Response:
        response = web.send(method, self._url, self._headers, body, tls=self._tls)
        if 200 <= response.status < 300:
            return response
        response.close()
        message = f"{method} {web.shown(self._url)} failed with reason: "
        message += f"{response.status} {response.reason}"
        if response.status == 404 and method != "PUT":
            raise ArtifactNotFound(message)
        is_passing = response.status in web.PASSING_STATUSES
        raise (web.Unreachable if is_passing else ArtifactError)(message)


def open_driver(details: HTTPArtifact, secrets: Secrets) -> Driver:
    auth = details.auth or HTTPAuth()
    headers = [(header.name, header.value) for header in details.headers]
    tls = _client_certificate(auth.client_cert, secrets) if auth.client_cert else None
    authorization = None
    if auth.oauth2 and auth.oauth2.token_url_secret:
        authorization = "authorization", f"Bearer {_fetch_token(auth.oauth2, secrets, tls)}"
    elif (basic := auth.basic_auth) and (basic.username_secret or basic.password_secret):
        authorization = web.basic_authorization(
            secret_text(secrets, basic.username_secret), secret_text(secrets, basic.password_secret)
        )
    if authorization:
        headers = [header for header in headers if header[0].lower() != "authorization"]
        headers.append(authorization)
    return HttpDriver(details.url, headers, tls)


def _client_certificate(auth: ClientCertAuth, secrets: Secrets) -> ssl.SSLContext | None:
    parts = [secret_text(secrets, key) for key in (auth.client_cert_secret, auth.client_key_secret)]
    if not any(parts):
        return None
    context = verifying_context()
    try:
        load_pem(context, "\n".join([*parts, ""]).encode())
    except ssl.SSLError as error:
        raise ArtifactError(f"clientCert is not a PEM certificate and key: {error}") from error
    return context


def _fetch_token(auth: OAuth2Auth, secrets: Secrets, tls: ssl.SSLContext | None) -> str:
    """OAuth 2's client credentials grant."""
    url = secret_text(secrets, auth.token_url_secret)
    client = secret_text(secrets, auth.client_id_secret)
    password = secret_text(secrets, auth.client_secret_secret)
    form = [(parameter.key, parameter.value) for parameter in auth.endpoint_params]
    if "grant_type" not in dict(form):
        form.append(("grant_type", "client_credentials"))
    if auth.scopes:
        form.append(("scope", " ".join(auth.scopes)))

    def post(headers: list[tuple[str, str]], fields: list[tuple[str, str]]) -> web.Response:
        headers = [*headers, ("content-type", "application/x-www-form-urlencoded")]
        headers.append(("accept", "application/json"))
        body = urlencode(fields).encode()
        return with_retries(lambda: web.send("POST", url, headers, body, tls=tls), web.Unreachable)

    response = post([web.basic_authorization(quote_plus(client), quote_plus(password))], form)
    if response.status != 200:  # Some servers want the credentials in the form.
        response.close()
        response = post([], [*form, ("client_id", client), ("client_secret", password)])
    body = web.read_small_body(response, _MAX_TOKEN_BYTES)
    try:
        # Some servers answer with a form, as drafts of OAuth 2 had it.
        fields = json.loads(body) if b"{" in body else dict(parse_qsl(body.decode().strip()))
        return str(fields["access_token"])
    except (ValueError, KeyError, TypeError):
        raise ArtifactError(
            f"oauth2: the server gave no access token: {response.status} {response.reason}"
        ) from None
