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
# The shape, its templates, and the most milliseconds. Fifty templates take longer to read.
CASES = (("dag", 1, 50), ("steps", 1, 50), ("dag", STEPS, 70))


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
    began = time.process_time()  # A mocked test waits for nothing, and other work must not count.
    done = Succeed(result="7", duration="1m")
    run = run_workflow(file, steps={"*": done, "s25": [Fail(), Fail(), done]})
    assert (run.phase, run.elapsed, len(run.order)) == ("Succeeded", STEPS * 60 + 7200, STEPS)
    assert (run.step("s25").attempts, run.step("s49").inputs) == (3, {"x": "7"})
    return (time.process_time() - began) * 1000


def main() -> int:
    print("| Shape | Templates | A file's first test | A later test |")
    print("|---" * 4 + "|")
    is_slow = False
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "workflow.yaml")
        for shape, templates, limit in CASES:
            text, samples = yaml.safe_dump(manifest(shape, templates)), []
            for repeat in range(REPEATS):
                file.write_text(f"# {repeat}\n{text}")  # New text is parsed anew.
                samples.append((milliseconds_of_test(file), milliseconds_of_test(file)))
            medians = [statistics.median(column) for column in zip(*samples, strict=True)]
            print(f"| {shape} | {templates} |", *(f"{median:.0f} ms |" for median in medians))
            is_slow |= medians[0] >= limit
    return int(is_slow)


if __name__ == "__main__":
    sys.exit(main())
