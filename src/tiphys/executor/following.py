"""How a step that the executor runs tells of its progress, and waits."""

import time
from pathlib import Path


class Follower:
    """In a pod of its own the launcher reads a file, and a signal ends a wait."""

    def __init__(self, progress_file: str = "") -> None:
        self._progress_file = progress_file

    def progress(self, text: str) -> None:
        if self._progress_file:
            Path(self._progress_file).write_text(text)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)
