"""The registry from which the node pulls the store's images."""

import re
import shutil
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from lab.images import MANIFEST_TYPE, Store


def registry(store: Store, address: tuple[str, int]) -> ThreadingHTTPServer:
    """The pull half of the OCI distribution API, so that `imagePullPolicy: Always` works."""

    def locate(path: str) -> tuple[str, str] | None:
        found = re.fullmatch(r"/v2/(.+)/(manifests|blobs)/([\w.:-]+)", path)
        if found is None:
            return None
        repository, kind, reference = found.groups()
        is_digest = reference.startswith("sha256:")
        digest = reference if is_digest else store.resolve(f"{repository}:{reference}")
        if digest is None or not store.blob(digest).exists():
            return None
        return digest, MANIFEST_TYPE if kind == "manifests" else "application/octet-stream"

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            found = locate(path)
            self.send_response(200 if found or path == "/v2/" else 404)
            if found is None:
                self.send_header("Content-Length", "0")
                self.end_headers()
                return
            digest, media_type = found
            self.send_header("Content-Type", media_type)
            self.send_header("Content-Length", str(store.blob(digest).stat().st_size))
            self.send_header("Docker-Content-Digest", digest)
            self.end_headers()
            if self.command == "GET":
                with store.blob(digest).open("rb") as content:
                    shutil.copyfileobj(content, self.wfile)

        do_HEAD = do_GET

        def log_message(self, format: str, *args: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 256  # Every starting container may ask at once.

    return Server(address, Handler)
