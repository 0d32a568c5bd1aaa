"""`python -m tiphys.executor VERB [TASK_FILE]`: what runs in a pod beside or as a step."""

import logging
import os
import sys
import tempfile
from pathlib import Path

import msgspec

from tiphys.artifacts.errors import ArtifactError, describe, file_errors
from tiphys.executor.log_lines import set_up_log
from tiphys.executor.spans import tracing
from tiphys.executor.verbs import VERBS
from tiphys.ports.task import TASK_FORMAT, TASK_VARIABLE, Outcome, Task

_FAILED, _USAGE, _ERROR = 1, 2, 64  # Argo's executor also ends with 64.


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
        outcome = _carry_out(verb, task)
        if task.outcome_file:
            _write(Path(task.outcome_file), msgspec.json.encode(outcome))
    if outcome.phase == "Succeeded":
        return 0
    logging.error("%s", outcome.message)
    return _FAILED if verb == "run" and outcome.phase == "Failed" else _ERROR


def _carry_out(verb: str, task: Task) -> Outcome:
    try:
        with file_errors():
            if task.scratch_dir:
                os.makedirs(task.scratch_dir, exist_ok=True)
                tempfile.tempdir = os.environ["TMPDIR"] = task.scratch_dir
            return VERBS[verb](task)
    except ArtifactError as error:
        return Outcome("Error", str(error))
    except Exception as error:  # A fault of ours must still end the step, and say so.
        logging.exception("internal error")
        return Outcome("Error", f"internal error: {type(error).__name__}: {error}")


def _write(path: Path, content: bytes) -> None:
    if path.exists():  # The kubelet mounts the termination message, so it cannot be replaced.
        path.write_bytes(content)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
