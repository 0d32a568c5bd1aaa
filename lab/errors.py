"""The one error of the lab, and running a program that may cause it."""

import subprocess
from pathlib import Path


class LabError(Exception):
    """A failure that is shown to the user without a traceback."""


def run(*command: str | Path) -> None:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise LabError(f"{' '.join(map(str, command))}: {result.stderr.strip()}")
