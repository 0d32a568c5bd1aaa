"""A minimal client for the lab's API server. It shares no code with what it measures."""

import base64
import http.client
import json
import os
import ssl
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

Json = dict[str, Any]
METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"


class ApiError(Exception):
    """The API server refused a request."""


class Api:
    def __init__(self) -> None:
        config = json.loads(Path(os.environ["KUBECONFIG"]).read_bytes())
        cluster = config["clusters"][0]["cluster"]
        self._host = cluster["server"].removeprefix("https://")
        self._login = {"Authorization": f"Bearer {config['users'][0]['user']['token']}"}
        authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
        self._tls = ssl.create_default_context(cadata=authority)
        self._per_thread = threading.local()

    def request(self, method: str, path: str, body: Json | None = None) -> bytes:
        if not hasattr(self._per_thread, "connection"):
            self._per_thread.connection = self._connect()
        connection = self._per_thread.connection
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        call = (method, path, body and json.dumps(body), self._login | {"Content-Type": kind})
        try:
            connection.request(*call)
            response = connection.getresponse()
        except (OSError, http.client.HTTPException):  # The server closes idle connections.
            connection.close()
            connection.request(*call)
            response = connection.getresponse()
        content: bytes = response.read()
        if response.status >= 300:
            raise ApiError(f"{method} {path}: {response.status} {content[:300]!r}")
        return content

    def watch(self, path: str, query: str = "", accept: str = METADATA_ONLY) -> Iterator[Json]:
        """Every object that exists, then every change. Objects may repeat after a reconnect."""
        while True:
            with self.stream("GET", f"{path}?watch=true&{query}", {"Accept": accept}) as response:
                for event in map(json.loads, response):
                    if event.get("type") in ("ADDED", "MODIFIED"):
                        yield event["object"]

    @contextmanager
    def stream(
        self, method: str, path: str, headers: dict[str, str], body: bytes | None = None
    ) -> Iterator[http.client.HTTPResponse]:
        """The answer as it arrives, whatever its status, on a connection of its own."""
        with closing(self._connect()) as connection:
            connection.request(method, path, body, self._login | headers)
            yield connection.getresponse()

    def _connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(self._host, context=self._tls)
