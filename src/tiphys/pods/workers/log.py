"""Telling the steps apart in a worker's log, by the marks that `launcher/worker.go` writes."""

import re

from tiphys.pods.workers.protocol import REPLY_MARK
from tiphys.ports.runner import LogLine

# A step's last line may have no line end, and the mark then follows it.
_MARK = re.compile(r"\x1etiphys-step (begins|ends) (\S+)$")


class StepLines:
    """It is given a worker's lines in order."""

    def __init__(self) -> None:
        self.step = ""  # The one that has begun and not ended.

    def take(self, line: LogLine) -> tuple[str, LogLine | None]:
        """The step that the line is of or marks, and what that step wrote in it."""
        text, has_reply, _ = line.text.partition(REPLY_MARK)
        owner, mark = self.step, _MARK.search(text)
        if mark and (mark[2] == owner if owner else mark[1] == "begins"):
            self.step = mark[2] if mark[1] == "begins" else ""
            text = text[: mark.start()] if owner else ""
            return mark[2], _start_of(line, text) if text else None
        return owner, _start_of(line, text) if owner and (text or not has_reply) else None


def _start_of(line: LogLine, text: str) -> LogLine:
    mark_bytes = len(line.text[len(text) :].encode())
    return LogLine(text, line.time, line.raw[: max(len(line.raw) - mark_bytes, 0)])
