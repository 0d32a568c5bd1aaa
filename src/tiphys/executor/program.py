"""Reading the executor's one task, and writing its outcome."""

import os
import sys
from pathlib import Path

import msgspec

from tiphys.artifacts.errors import describe
from tiphys.executor.log_lines import set_up_log
from tiphys.executor.spans import tracing
from tiphys.executor.verbs import VERBS, carry_out, exit_code_of
from tiphys.ports.task import TASK_FORMAT, TASK_VARIABLE, Task

_USAGE = 2


def main(arguments: list[str]) -> int:
    if len(arguments) not in (1, 2) or arguments[0] not in VERBS:
        print(f"usage: python -m tiphys.executor {'|'.join(VERBS)} [TASK_FILE]", file=sys.stderr)
        return _USAGE
    verb, *file = arguments
    try:
        text = Path(file[0]).read_bytes() if file else os.environ.get(TASK_VARIABLE, "").encode()
        task = msgspec.json.decode(text, type=Task)
        if task.version != TASK_FORMAT:
            raise ValueError(f"it has format {task.version}, and this executor reads {TASK_FORMAT}")
    except (OSError, ValueError) as error:
        print(f"cannot read the task: {describe(error)}", file=sys.stderr)
        return _USAGE

    set_up_log(in_cluster=task.in_cluster)
    with tracing():
        outcome = carry_out(verb, task)
        if task.outcome_file:
            _write(Path(task.outcome_file), msgspec.json.encode(outcome))
    return exit_code_of(verb, outcome)


def _write(path: Path, content: bytes) -> None:
    if path.exists():  # The kubelet mounts the termination message, so it cannot be replaced.
        path.write_bytes(content)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)
