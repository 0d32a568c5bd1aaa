"""A proxy that shows another namespace to the tests under the one name that they know.

Each test first deletes all that any test has left in `argo`, so two cannot share a namespace.
"""

import contextlib
import json
import re
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from lab.api import Api
from lab.e2e.installation import HOME_NAMESPACE, Installation


def redirect(path: str, body: bytes, namespace: str) -> tuple[str, bytes]:
    path = re.sub(rf"/namespaces/{HOME_NAMESPACE}(?=[/?]|$)", f"/namespaces/{namespace}", path)
    # The clean-up must spare the cluster's templates, which a test in `argo` may be using.
    path = path.replace("/clusterworkflowtemplates?", f"/namespaces/{namespace}/workflowtemplates?")
    old, new = (f'"namespace":"{name}"'.encode() for name in (HOME_NAMESPACE, namespace))
    return path, body.replace(old, new)


@contextlib.contextmanager
def redirected(installed: Installation) -> Iterator[Path]:
    """Gives the kubeconfig for the tests."""
    if installed.namespace == HOME_NAMESPACE:
        yield installed.kubeconfig
        return
    api = Api()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path, body = redirect(self.path, body, installed.namespace)
            headers = {k: v for k, v in self.headers.items() if k in ("Accept", "Content-Type")}
            with (
                contextlib.suppress(ConnectionError),
                api.stream(self.command, path, headers, body) as response,
            ):
                self.send_response(response.status)
                self.send_header("Content-Type", response.headers["Content-Type"])
                self.end_headers()
                while chunk := response.read1():
                    self.wfile.write(chunk)

        do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        config = json.loads(installed.kubeconfig.read_bytes())
        config["clusters"][0]["cluster"] = {"server": f"http://127.0.0.1:{server.server_port}"}
        kubeconfig = installed.kubeconfig.with_suffix(".redirected")
        kubeconfig.write_text(json.dumps(config))
        yield kubeconfig
        server.shutdown()
