"""One mocked test of a 50-step workflow: reading its file, validating, running and asserting.

Run it from the project's root: python -m benchmarks.mocked_test
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import yaml

from tiphys.testing import Fail, Succeed, run_workflow

STEPS = 50
REPEATS = 15
LIMIT_MS = 50


def manifest(shape: str, templates: int) -> dict[str, Any]:
    """Each step reads the output of the one before it, and may be retried."""
    calls = []
    for number in range(STEPS):
        scope = "tasks" if shape == "dag" else "steps"
        value = f"{{{{{scope}.s{number - 1}.outputs.result}}}}" if number else "0"
        call = {"name": f"s{number}", "template": f"work{number % templates}"}
        after = {"depends": f"s{number - 1}"} if number and shape == "dag" else {}
        calls.append(call | after | {"arguments": {"parameters": [{"name": "x", "value": value}]}})
    main = {"dag": {"tasks": calls}} if shape == "dag" else {"steps": [[call] for call in calls]}
    leaves = [
        {
            "name": f"work{number}",
            "inputs": {"parameters": [{"name": "x"}]},
            "retryStrategy": {"limit": 2, "backoff": {"duration": "1h"}},
            "container": {"image": "busybox", "command": ["echo", "{{inputs.parameters.x}}"]},
        }
        for number in range(templates)
    ]
    return {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Workflow",
        "metadata": {"name": "fifty"},
        "spec": {"entrypoint": "main", "templates": [{"name": "main", **main}, *leaves]},
    }


def milliseconds_of_test(file: Path) -> float:
    began = time.perf_counter()
    done = Succeed(result="7", duration="1m")
    run = run_workflow(file, steps={"*": done, "s25": [Fail(), Fail(), done]})
    assert (run.phase, run.elapsed, len(run.order)) == ("Succeeded", STEPS * 60 + 7200, STEPS)
    assert (run.step("s25").attempts, run.step("s49").inputs) == (3, {"x": "7"})
    return (time.perf_counter() - began) * 1000


def main() -> int:
    print("| Shape | Templates | A file's first test | Its CPU time | A later test |")
    print("|---" * 5 + "|")
    worst = 0.0
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "workflow.yaml")
        for shape, templates in (("dag", 1), ("steps", 1), ("dag", STEPS)):
            text, samples = yaml.safe_dump(manifest(shape, templates)), []
            for repeat in range(REPEATS):
                file.write_text(f"# {repeat}\n{text}")  # New text is parsed anew.
                began = time.process_time()
                first = milliseconds_of_test(file)
                cpu = (time.process_time() - began) * 1000
                samples.append((first, cpu, milliseconds_of_test(file)))
            medians = [statistics.median(column) for column in zip(*samples, strict=True)]
            print(f"| {shape} | {templates} |", *(f"{median:.0f} ms |" for median in medians))
            worst = max(worst, medians[0])
    return 0 if worst < LIMIT_MS else 1


if __name__ == "__main__":
    sys.exit(main())
