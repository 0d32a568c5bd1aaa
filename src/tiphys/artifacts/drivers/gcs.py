"""Google Cloud Storage, through its XML API.

obstore cannot list by a bare prefix, read an object that is stored with gzip, or take every key.
Uploads go through the JSON API, as Argo's do, since fake-gcs-server takes no others.
"""

import gzip
import http.client
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

from tiphys.artifacts import web
from tiphys.artifacts.content_type import content_type
from tiphys.artifacts.driver import Driver, Secrets, secret_text
from tiphys.artifacts.drivers.gcs_login import Login, default_login, key_login
from tiphys.artifacts.errors import AccessDenied, ArtifactError, ArtifactNotFound, describe
from tiphys.artifacts.files import read_chunks, write_chunks
from tiphys.artifacts.keyed import KeyedDriver
from tiphys.base.retrying import with_retries
from tiphys.base.tls import verifying_context
from tiphys.spec.locations import clean_key
from tiphys.spec.types.artifact import GCSArtifact

_MAX_ANSWER_BYTES = 16 << 20  # A page of a listing has 1,000 names of at most 1 KiB.


class GcsDriver(KeyedDriver):
    lists_by_prefix = True

    def __init__(self, bucket: str, login: Login) -> None:
        self.name = f"GCS bucket {bucket}"
        server, bucket = login.server.rstrip("/"), quote(bucket, safe="")
        self._url = f"{server}/{bucket}"
        self._upload_url = f"{server}/upload/storage/v1/b/{bucket}/o?uploadType=media"
        self._token = login.token
        self._tls = verifying_context()

    def stored_key(self, key: str) -> str:
        return clean_key(key)  # Here Argo cleans a file's key too.

    def load(self, key: str, destination: Path) -> None:
        try:
            super().load(key, destination)
        except ArtifactNotFound:
            if (prefix := self._file_key(key)) and not key.endswith("/"):
                self._fetch_all(self.keys_beginning(prefix), prefix, destination)
            if not destination.exists():
                raise

    def read(self, key: str) -> Iterator[bytes]:
        return with_retries(lambda: self._get(key), web.Unreachable)

    def fetch(self, key: str, destination: Path) -> None:
        with_retries(lambda: write_chunks(self._get(key), destination), web.Unreachable)

    def write(self, source: Path, key: str) -> None:
        self._call("POST", key, source)

    def exists(self, key: str) -> bool:
        with suppress(ArtifactNotFound):
            self._call("HEAD", key)
            return True
        return False

    def remove(self, key: str) -> None:
        with suppress(ArtifactNotFound):
            self._call("DELETE", key)

    def keys_below(self, key: str) -> Iterator[str]:
        return self._names(key and f"{key}/")

    def keys_beginning(self, prefix: str) -> Iterator[str]:
        for name in self._names(prefix):
            yield name
            if name == prefix:  # It comes first, and stands for itself alone.
                return

    def _names(self, prefix: str) -> Iterator[str]:
        query = {"list-type": "2", "prefix": prefix}
        while True:
            try:
                page = ElementTree.fromstring(self._call("GET", query=query))
            except ElementTree.ParseError as error:
                raise ArtifactError(f"{self.name}: the listing is not XML: {error}") from error
            names = (each.text or "" for each in page.iterfind("{*}Contents/{*}Key"))
            yield from (name for name in names if not name.endswith("/"))
            if not (token := page.findtext("{*}NextContinuationToken")):
                return
            query["continuation-token"] = token

    def _get(self, key: str) -> Iterator[bytes]:
        response = self._send("GET", key)
        is_packed = response.headers.get("Content-Encoding") == "gzip"
        return _unpacked(response) if is_packed else web.read_body(response)

    def _call(
        self,
        method: str,
        key: str = "",
        body: Path | None = None,
        query: dict[str, str] | None = None,
    ) -> bytes:
        return with_retries(
            lambda: web.read_small_body(self._send(method, key, body, query), _MAX_ANSWER_BYTES),
            web.Unreachable,
        )

    def _send(
        self, method: str, key: str, body: Path | None = None, query: dict[str, str] | None = None
    ) -> web.Response:
        headers = [("authorization", f"Bearer {token}")] if (token := self._token()) else []
        if body:
            headers.append(("content-type", content_type(body.name, key)))
            url = f"{self._upload_url}&name={quote(key, safe='')}"
        elif query:
            url = f"{self._url}?{urlencode(query, quote_via=quote)}"
        else:
            url = f"{self._url}/{quote(key, safe='')}"
            # Otherwise the server unpacks it, and sends no length by which to notice a cut.
            headers.append(("accept-encoding", "gzip"))
        response = web.send(method, url, headers, body, tls=self._tls)
        if 200 <= response.status < 300:
            return response
        text = web.read_small_body(response, _MAX_ANSWER_BYTES).decode(errors="replace")
        said = re.findall("<(?:Code|Message|Details)>([^<\n]*)", text)
        said = said or re.findall(r'"message": *"((?:[^"\\]|\\.)*)"', text)[:1]
        if "NoSuchBucket" in said or (response.status == 404 and body):
            raise ArtifactError(f"{self.name} does not exist")
        if response.status == 404 and key:
            raise self._missing(key)
        message = f"{self.name}: {': '.join(said) or f'{response.status} {response.reason}'}"
        if response.status in (408, *web.PASSING_STATUSES):
            raise web.Unreachable(message)
        raise (AccessDenied if response.status == 403 else ArtifactError)(message)


def open_driver(details: GCSArtifact, secrets: Secrets) -> Driver:
    key = secret_text(secrets, details.service_account_key_secret)
    return GcsDriver(details.bucket, key_login(key) if key else default_login())


def _unpacked(response: web.Response) -> Iterator[bytes]:
    with response:
        try:
            yield from read_chunks(gzip.GzipFile(fileobj=response))  # type: ignore[arg-type]
        except (OSError, EOFError, zlib.error, http.client.HTTPException) as error:
            raise web.Unreachable(f"reading the response: {describe(error)}") from error
