"""A server that keeps steps waiting, and counts how often each has asked."""

import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from lab.layout import NODE_IP


class Hold(ThreadingHTTPServer):
    """A step asks for /WORKFLOW/STEP, and is answered once its workflow has been released."""

    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__((NODE_IP, 0), _Handler)
        self.url = f"http://{NODE_IP}:{self.server_port}"
        self.asked = Counter[tuple[str, str]]()
        self._released = set[str]()
        self._changed = threading.Condition()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def release(self, workflows: list[str]) -> None:
        with self._changed:
            self._released.update(workflows)
            self._changed.notify_all()

    def steps_of(self, workflow: str) -> int:
        with self._changed:
            return sum(name == workflow for name, _ in self.asked)

    def wait(self, workflow: str, step: str) -> None:
        with self._changed:
            self.asked[workflow, step] += 1
            self._changed.wait_for(lambda: workflow in self._released)


class _Handler(BaseHTTPRequestHandler):
    server: Hold

    def do_GET(self) -> None:
        _, workflow, step = self.path.split("/")
        self.server.wait(workflow, step)
        self.send_response(200)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"42")

    def log_message(self, *_: Any) -> None:
        pass
