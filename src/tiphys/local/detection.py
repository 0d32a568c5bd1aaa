"""Which runner this machine can offer."""

import marshal
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache

from tiphys.base.errors import PortError
from tiphys.local.supervisor.jobs import SUPERVISOR, Sandbox, new_container

WISHES = ("auto", "container", "docker", "podman", "sandbox", "host")
ENGINES = ("docker", "podman")
RUNNERS = (*ENGINES, "sandbox")  # Those that a machine may lack, in the order of preference.
_ANSWER_SECONDS = 20
_DOCKER_SOCKET = "/var/run/docker.sock"


def runner_wish(flag: str | None = None, default: str | None = None) -> str:
    """`--runner` goes before TIPHYS_RUNNER, and that before a project's or a command's default."""
    return flag or os.environ.get("TIPHYS_RUNNER") or default or "auto"


def choose_runner(wish: str, host_option: str = "--runner host") -> str:
    """One of sandbox, host, docker and podman. Raises PortError if the wish cannot be met."""
    if wish not in WISHES:
        raise PortError(f"unknown runner {wish!r}: use one of {', '.join(WISHES)}")
    if wish == "host":
        return wish
    candidates = {"auto": RUNNERS, "container": ENGINES}.get(wish, (wish,))
    reasons = []
    for runner in candidates:
        if not (reason := why_unavailable(runner)):
            return runner
        reasons.append(f"{runner}: {reason}")
    advice = f"Use {host_option} to run steps as plain processes, with no isolation."
    raise PortError(f"no runner is available ({'; '.join(reasons)}). {advice}")


def why_unavailable(runner: str) -> str:
    return _sandbox_fault() if runner == "sandbox" else _engine_fault(runner)


def describe_runner(runner: str) -> str:
    if runner == "sandbox":
        return "Steps run in a sandbox, with this machine's programs in place of their images'."
    if runner == "host":
        return "Steps run as plain processes, with this machine's programs and no isolation."
    return f"Steps run in their images, under {runner.capitalize()}."


@cache
def _engine_fault(engine: str) -> str:
    if not shutil.which(engine):
        return "not installed"
    if engine == "docker" and not _docker_may_answer():
        return "not running"
    question = ["version", "--format={{.Server.Version}}"] if engine == "docker" else ["info"]
    return _fault_of([engine, *question])


def _docker_may_answer() -> bool:
    """Asking a client that has no daemon would take longer than a short workflow does."""
    settings = os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker")
    return bool(
        os.environ.get("DOCKER_HOST")
        or os.path.exists(_DOCKER_SOCKET)
        or os.path.isdir(f"{settings}/contexts")
    )


@cache
def _sandbox_fault() -> str:
    """Only making one tells: seccomp, AppArmor and sysctls each refuse at another stage."""
    if sys.platform != "linux":
        return "it needs Linux"
    from tiphys.local.runner.files.folders import make_root
    from tiphys.local.supervisor.removal import remove_tree

    try:
        folder = tempfile.mkdtemp(prefix="tiphys-")
    except OSError as error:
        return str(error)
    try:
        make_root(f"{folder}/root")
        container = new_container("main", "main", ["/bin/sh", "-c", ":"], {})
        container["sandbox"] = Sandbox(
            root=f"{folder}/root",
            scratch=f"{folder}/overlay",
            hostname="tiphys",
            mounts=[],
            private_copies=[],
            written=[],
            privileged=False,
        )
        with open(f"{folder}/job", "wb") as file:
            marshal.dump({"containers": [container], "loans": []}, file)
        return _fault_of([*SUPERVISOR, "foreground", f"{folder}/job"])
    finally:
        remove_tree(folder)


def _fault_of(command: list[str]) -> str:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_ANSWER_SECONDS
        )
    except subprocess.TimeoutExpired:
        return f"no answer in {_ANSWER_SECONDS} s"
    except OSError as error:
        return str(error)
    said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return (said or f"exit status {done.returncode}") if done.returncode else ""
