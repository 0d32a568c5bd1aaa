"""`python -m tiphys.executor.serving`: the executor of a worker, for task after task.

The launcher writes a request on each line of the input, and reads the answers from the output.
"""

import logging
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import BinaryIO

import msgspec

from tiphys.executor.following import Follower
from tiphys.executor.log_lines import set_up_log
from tiphys.executor.verbs import carry_out, exit_code_of
from tiphys.ports.task import Outcome, Task

# As under Argo, a wide fan-out must not fall on one server all at once.
_REQUESTS_AT_ONCE = 64


class _Request(msgspec.Struct):
    id: str
    verb: str
    task: Task | None = None


class _Cancelled(BaseException):
    """It is no Exception, so that no library's handler swallows it."""


class _Work(Follower):
    def __init__(self, server: "_Server", request: _Request) -> None:
        self.request, self.log = request, list[str]()
        self.is_cancelled = threading.Event()
        self._server = server

    def progress(self, text: str) -> None:
        self._server.answer(id=self.request.id, progress=text)

    def sleep(self, seconds: float) -> None:
        if self.is_cancelled.wait(seconds):
            raise _Cancelled


class _Server(logging.Handler):
    def __init__(self, answers: BinaryIO) -> None:
        super().__init__()
        self._answers = answers
        self._writing = threading.Lock()
        self._unanswered: dict[str, _Work] = {}
        self._of_thread = threading.local()
        self._requests = ThreadPoolExecutor(_REQUESTS_AT_ONCE)

    def emit(self, record: logging.LogRecord) -> None:
        if work := getattr(self._of_thread, "work", None):
            work.log.append(f"{self.format(record)}\n")

    def answer(self, **fields: object) -> None:
        with self._writing:
            self._answers.write(msgspec.json.encode(fields) + b"\n")
            self._answers.flush()

    def take(self, request: _Request) -> None:
        if request.task is None:
            # A thread cannot be stopped in a call, so it is left to end unheard.
            if work := self._unanswered.get(request.id):
                work.is_cancelled.set()
                self._finish(work, Outcome("Failed", "terminated"))
            return
        work = self._unanswered[request.id] = _Work(self, request)
        if request.task.template.plugin is not None:  # It may wait for days.
            threading.Thread(target=self._do, args=(work, request.task), daemon=True).start()
        else:
            self._requests.submit(self._do, work, request.task)

    def _do(self, work: _Work, task: Task) -> None:
        self._of_thread.work = work
        with suppress(_Cancelled):
            work.sleep(0)
            work.progress("")
            self._finish(work, carry_out(work.request.verb, task, work))

    def _finish(self, work: _Work, outcome: Outcome) -> None:
        if self._unanswered.pop(work.request.id, None):
            code = exit_code_of(work.request.verb, outcome)
            log = "".join(work.log).encode(errors="replace").decode()
            self.answer(
                id=work.request.id, exitCode=code, message=outcome.message, log=log, outcome=outcome
            )


def main() -> None:
    # Programs that a driver runs must inherit neither.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    set_up_log(in_cluster=True)
    server, root = _Server(answers), logging.getLogger()
    server.setFormatter(root.handlers[0].formatter)
    root.handlers = [server]
    server.answer(id="")
    for line in requests:
        server.take(msgspec.json.decode(line, type=_Request))
    os._exit(0)  # Python would wait for the threads.


if __name__ == "__main__":
    main()
