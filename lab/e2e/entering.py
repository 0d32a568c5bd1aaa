"""What the commands that need a tree of Argo do before their own work."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from lab.e2e import services
from lab.errors import LabError
from lab.layout import KUBELAB


def require_programs(tree: Path, *names: str) -> None:
    for name in names:
        if not (tree / "dist" / name).is_file():
            raise LabError(f"{tree}/dist/{name} is missing; lab/README.md says what is needed")


def enter_the_lab(module: str) -> int:
    """Run this command again in the lab's network, with the lab up."""
    with contextlib.ExitStack() as stack:
        if subprocess.run([KUBELAB, "status"], capture_output=True).returncode:
            subprocess.run([KUBELAB, "up"], check=True)
            stack.callback(subprocess.run, [KUBELAB, "down"])
        services.download()
        again = [sys.executable, "-m", module, "--inside", *sys.argv[1:]]
        inside = stack.enter_context(subprocess.Popen([KUBELAB, "exec", "--", *again]))
        stack.callback(inside.terminate)
        return inside.wait()


def main(name: str, dispatch: Callable[[], int]) -> NoReturn:
    os.environ |= services.NO_METADATA_LOOKUP
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(dispatch())
    except (LabError, subprocess.CalledProcessError) as failure:
        sys.exit(f"{name}: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
