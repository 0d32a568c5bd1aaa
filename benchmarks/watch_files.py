"""From a save to the result under `--watch-files`, after an edit to the last of 50 steps.

From the project's root:  python -m benchmarks.watch_files
It fails if a median, less the edited step's own time, reaches a second.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.machine import TIPHYS

STEPS = 50
SAVES = 9
PROJECT_FILES = 1000

_HERA = """
from hera.workflows import Steps, Workflow, script

@script(image="python")
def step(number):
    print(number)

@script(image="python")
def last():
    print({save})

with Workflow(generate_name="bench-", entrypoint="main") as w, Steps(name="main"):
    for number in range({steps} - 1):
        step(name=f"s{{number}}", arguments={{"number": number}})
    last()
"""


def _chain(save: int, *, with_artifacts: bool) -> str:
    templates, calls = [], []
    for number in range(STEPS):
        word = save if number == STEPS - 1 else 0
        command = ["sh", "-c", f"echo {number} {word} > /tmp/out"]
        template = {"name": f"s{number}", "container": {"image": "busybox", "command": command}}
        call = {"name": f"s{number}", "template": f"s{number}"}
        if with_artifacts:
            template["outputs"] = {"artifacts": [{"name": "out", "path": "/tmp/out"}]}
        if with_artifacts and number:
            template["inputs"] = {"artifacts": [{"name": "in", "path": "/tmp/in"}]}
            source = f"{{{{steps.s{number - 1}.outputs.artifacts.out}}}}"
            call["arguments"] = {"artifacts": [{"name": "in", "from": source}]}
        templates.append(template)
        calls.append([call])
    spec = {"entrypoint": "main", "templates": [{"name": "main", "steps": calls}, *templates]}
    header = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow"}
    workflow = header | {"metadata": {"generateName": "bench-"}, "spec": spec}
    return f"# A benchmark.\n{json.dumps(workflow)}"


SHAPES = {
    "YAML": ("flow.yaml", lambda save: _chain(save, with_artifacts=False)),
    "YAML, an artifact between steps": (
        "flow.yaml",
        lambda save: _chain(save, with_artifacts=True),
    ),
    "Hera": ("flow.py", lambda save: _HERA.format(save=save, steps=STEPS)),
}


def measure(shape: str, folder: Path) -> list[float]:
    name, text_of = SHAPES[shape]
    (project := folder / "project").mkdir()
    for number in range(PROJECT_FILES):
        (project / f"module_{number}.py").write_text(f"NUMBER = {number}\n")
    (project / name).write_text(text_of(0))
    environment = os.environ | {"TIPHYS_HOME": str(folder / "home")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [TIPHYS, "run", name, "--runner", "sandbox", "--watch-files", "-q", "-o", "json"]
    samples = []
    with subprocess.Popen(command, cwd=project, env=environment, stdout=subprocess.PIPE) as run:
        try:
            _next_result(run)
            for save in range(1, SAVES + 1):
                time.sleep(0.3)
                began = time.perf_counter()
                (project / name).write_text(text_of(save))
                nodes = _next_result(run)["status"]["nodes"].values()
                (edited,) = [each for each in nodes if each.get("cacheMiss")]
                samples.append(time.perf_counter() - began - edited["usage"]["runSeconds"])
        finally:
            run.send_signal(signal.SIGINT)
    return samples


def _next_result(run: subprocess.Popen) -> dict:
    lines = []
    for line in run.stdout:
        lines.append(line)
        if line == b"}\n":
            break
    return json.loads(b"".join(lines))


def main() -> int:
    print("| Pipeline | Median | Slowest |\n|---|---|---|")
    medians = []
    for shape in SHAPES:
        with tempfile.TemporaryDirectory(prefix="tiphys-benchmark-") as folder:
            samples = measure(shape, Path(folder))
        medians.append(median(samples))
        print(f"| {shape} | {medians[-1]:.2f} s | {max(samples):.2f} s |", flush=True)
    return int(max(medians) >= 1)


if __name__ == "__main__":
    sys.exit(main())
