"""Starting the lab, and running each trial as a process inside it."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from benchmarks.trials import Sample, Trial, TrialFailed
from lab.layout import KUBELAB

PROJECT = Path(__file__).resolve().parents[2]
IMAGES = {"tiphys": "tiphys:benchmark", "argo": "argoexec:benchmark"}


@contextmanager
def open_lab(
    place: str, argo: Path | None, *, is_running: bool
) -> Iterator[Callable[[Trial], Sample]]:
    programs = [argo.resolve()] if argo else []
    pods_left = 0

    def start() -> None:
        if not is_running:
            _run(KUBELAB, "up", *([] if place == "real" else ["--no-node"]))
        if place == "real":
            _make_images(argo)
            _run(PROJECT / "lab/start-s3")

    def stop() -> None:
        if not is_running:
            _run(KUBELAB, "down")

    def measure(trial: Trial) -> Sample:
        nonlocal pods_left
        # What earlier trials left would slow the cluster's own controllers.
        if pods_left >= 1000 and not is_running:
            stop()
            start()
            pods_left = 0
        pods_left += 0 if trial.reuse or trial.work == "http" else trial.size
        module = (sys.executable, "-m", "benchmarks.cluster.trial")
        answer = _run(KUBELAB, "exec", "--", *module, msgspec.json.encode(trial), *programs)
        return msgspec.json.decode(answer, type=Sample)

    try:
        start()
        yield measure
    finally:
        stop()


def _make_images(argo: Path | None) -> None:
    _run(PROJECT / "tests/lab/image", IMAGES["tiphys"])
    if argo:
        contents = ("--base", "busybox", "--add", f"{argo.resolve()}/argoexec:/bin/argoexec")
        _run(KUBELAB, "image", IMAGES["argo"], *contents, "--entrypoint", "argoexec")


def _run(*command: str | bytes | Path) -> str:
    environment = os.environ | {"PATH": f"{PROJECT}/.tools/bin:{os.environ['PATH']}"}
    done = subprocess.run(command, cwd=PROJECT, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise TrialFailed(done.stderr[-3000:].strip() or f"exit status {done.returncode}")
    return done.stdout
