"""The trials on one machine. Each has a new home, and times the real commands."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.trials import Sample, Trial, TrialFailed

TIPHYS = str(Path(sys.executable).with_name("tiphys"))
_SHORT_RUNS = 9  # A sample of something this short is the median of so many runs.
_STEP = {"name": "step", "container": {"image": "busybox", "command": ["true"]}}


def measure(trial: Trial) -> Sample:
    with tempfile.TemporaryDirectory(prefix="tiphys-benchmark-") as name:
        folder = Path(name)
        if trial.shape == "start-up":
            return _start_up(trial, folder)
        if trial.subject in ("xargs", "unshare"):
            return _xargs(trial, folder)
        sample = _fan_out(trial, folder)
        for verb in ("get", "why") if trial.shape == "large" else ():
            runs = [_run([TIPHYS, verb, "@latest"], folder)["seconds"] for _ in range(3)]
            sample[f"seconds of {verb}"] = median(runs)
        return sample


def _start_up(trial: Trial, folder: Path) -> Sample:
    command = [sys.executable, "-c", "import asyncio, sqlite3"]
    if trial.subject == "tiphys":
        command = [TIPHYS, "run", _write_workflow(folder, "step", [_STEP])]
    _run(command, folder)  # It fills the caches of bytecode and files.
    return {"ms": 1000 * median(_run(command, folder)["seconds"] for _ in range(_SHORT_RUNS))}


def _xargs(trial: Trial, folder: Path) -> Sample:
    words = ["unshare", "-Urm", "true"] if trial.subject == "unshare" else ["true"]
    (folder / "items").write_text("x\n" * trial.size)
    with open(folder / "items") as items:
        sample = _run(["xargs", "-n1", f"-P{trial.parallelism}", *words], folder, items.fileno())
    return {"seconds": sample["seconds"], "ms a step": 1000 * sample["seconds"] / trial.size}


def _fan_out(trial: Trial, folder: Path) -> Sample:
    loop = {"name": "each", "template": "step", "withSequence": {"count": trial.size}}
    main = {"name": "main", "parallelism": trial.parallelism, "steps": [[loop]]}
    file = _write_workflow(folder, "main", [main, _STEP])
    sample = _run(
        [TIPHYS, "run", "--runner", trial.subject, f"-j{trial.parallelism}", file], folder
    )
    return sample | {"ms a step": 1000 * sample["seconds"] / trial.size}


def _write_workflow(folder: Path, entrypoint: str, templates: list[object]) -> str:
    workflow = {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Workflow",
        "metadata": {"generateName": "bench-"},
        "spec": {"entrypoint": entrypoint, "templates": templates},
    }
    # With a comment first it is read as YAML, as users' files are.
    (folder / "workflow.yaml").write_text(f"# A benchmark.\n{json.dumps(workflow)}")
    return str(folder / "workflow.yaml")


def _run(command: list[str], folder: Path, stdin: int = subprocess.DEVNULL) -> Sample:
    environment = os.environ | {"TIPHYS_HOME": str(folder / "home")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with open(folder / "output", "wb") as output:
        began = time.perf_counter()
        try:
            process = subprocess.Popen(
                command, env=environment, stdin=stdin, stdout=output, stderr=output
            )
        except OSError as error:
            raise TrialFailed(str(error)) from None
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise TrialFailed((folder / "output").read_text(errors="replace")[-1000:])
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"seconds": seconds, "peak MB": peak / 1e6, "CPU seconds": usage[0] + usage[1]}
