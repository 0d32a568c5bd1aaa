"""What `python -m tiphys.executor` does with a task."""

import logging
import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec import structs

from tiphys.artifacts.errors import ArtifactError, file_errors
from tiphys.artifacts.files import inside
from tiphys.artifacts.storage import Storage
from tiphys.executor.collecting import archive_logs, collect_outputs
from tiphys.executor.deleting import delete_artifacts
from tiphys.executor.following import Follower
from tiphys.executor.paths import map_path, resolve_links
from tiphys.executor.spans import span
from tiphys.executor.staging import stage_inputs
from tiphys.executor.steps import run_step
from tiphys.ports.task import Outcome, Task
from tiphys.spec.types.artifact import Artifact
from tiphys.spec.types.base import KeySelector
from tiphys.spec.types.values import Outputs

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.05
_FAILED, _ERROR = 1, 64  # Argo's executor also ends with 64.


def stage(task: Task) -> Outcome:
    def place(artifact: Artifact) -> Path:
        return Path(task.inputs.get(artifact.name) or map_path(artifact.path, task.paths))

    if task.plugins:
        from tiphys.executor.plugin import write_tokens

        write_tokens(task.plugins)
    with span("loadArtifacts"):
        staged = stage_inputs(task.template, _storage(task), place)
    # Names alone, so that the outcome stays small enough for a termination message.
    return Outcome("Succeeded", outputs=Outputs(artifacts=[Artifact(name=a.name) for a in staged]))


def collect(task: Task) -> Outcome:
    ended = _wait_for_files([Path(path) for path in task.wait_for], task.grace_seconds)
    logs = {container: _log_file(Path(path)) for container, path in task.logs.items()}
    if not ended:  # Its outputs may be half written, but its log tells what happened.
        archived = archive_logs(task.template, _storage(task), logs)
        return Outcome("Error", "stopped before the main containers ended", archived.outputs)
    collected = collect_outputs(
        task.template,
        _storage(task),
        lambda path: _locate(path, task),
        stdout=Path(task.stdout) if task.stdout else None,
        logs=logs,
    )
    return Outcome(
        "Error" if collected.error else "Succeeded",
        collected.error,
        collected.outputs,
        oversized_result=collected.oversized_result,
    )


def run(task: Task) -> Outcome:
    def stop(*_: object) -> None:
        raise _Stopped

    signal.signal(signal.SIGTERM, stop)
    storage = _storage(task)
    with tempfile.NamedTemporaryFile() as copy:
        logging.getLogger().addHandler(logging.FileHandler(copy.name, encoding="utf-8"))
        try:
            outcome = run_step(task, storage, lambda key: _read_secret(task, key))
        except _Stopped:
            outcome = Outcome("Failed", "terminated")
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        Path(copy.name).write_bytes(copy.read() + outcome.message.encode(errors="replace"))
        # Argo runs http and plugin steps in no pod of their own, so it keeps no log of them.
        has_log = task.template.resource is not None or task.template.data is not None
        archived = archive_logs(
            task.template, storage, {"main": Path(copy.name)} if has_log else {}
        )
    if archived.error and outcome.phase == "Succeeded":
        return Outcome("Error", archived.error, outcome.outputs)
    if logs := archived.outputs.artifacts:
        outputs = structs.replace(outcome.outputs or Outputs(), artifacts=logs)
        return structs.replace(outcome, outputs=outputs)
    return outcome


def delete(task: Task) -> Outcome:
    home = Path(task.home) if task.home else None
    failures = delete_artifacts(task.delete, lambda key: _read_secret(task, key), home)
    if failures:
        return Outcome("Failed", failures[0].message, failures=failures)
    return Outcome("Succeeded")


VERBS: dict[str, Callable[[Task], Outcome]] = {
    verb.__name__: verb for verb in (stage, collect, run, delete)
}


def carry_out(verb: str, task: Task, follower: Follower | None = None) -> Outcome:
    """A worker gives a `follower`. It runs tasks in threads, which signals do not reach."""
    try:
        with file_errors():
            if task.scratch_dir:
                os.makedirs(task.scratch_dir, exist_ok=True)
                tempfile.tempdir = os.environ["TMPDIR"] = task.scratch_dir
            if verb == "run" and follower is not None:
                outcome = run_step(task, _storage(task), partial(_read_secret, task), follower)
            else:
                outcome = VERBS[verb](task)
    except ArtifactError as error:
        outcome = Outcome("Error", str(error))
    except Exception as error:  # A fault of ours must still end the step, and say so.
        log.exception("internal error")
        outcome = Outcome("Error", f"internal error: {type(error).__name__}: {error}")
    if outcome.phase != "Succeeded":
        log.error("%s", outcome.message)
    return outcome


def exit_code_of(verb: str, outcome: Outcome) -> int:
    if outcome.phase == "Succeeded":
        return 0
    return _FAILED if verb == "run" and outcome.phase == "Failed" else _ERROR


class _Stopped(BaseException):
    """SIGTERM came. It is no Exception, so that no library's handler swallows it."""


def _storage(task: Task) -> Storage:
    home = Path(task.home) if task.home else None
    repository = task.template.archive_location
    return Storage(lambda key: _read_secret(task, key), repository, home, places=task.places)


def _read_secret(task: Task, selector: KeySelector) -> bytes:
    try:
        return inside(Path(task.secrets_dir), f"{selector.name}/{selector.key}").read_bytes()
    except (FileNotFoundError, IsADirectoryError):
        raise LookupError("there is no such secret, or it has no such key") from None


def _locate(path: str, task: Task) -> Path:
    if not path.startswith("/"):  # Only the launcher knows the container's working folder.
        return map_path(path, task.paths)
    return resolve_links(path, lambda seen: map_path(seen, task.paths))


def _log_file(path: Path) -> Path:
    """The step can write to `ctr/NAME/combined`, and a link there would lead to our Secrets."""
    if any(each.is_symlink() for each in (path, *path.parents[:2])):
        raise ArtifactError(f"the log {path} has been replaced with a link")
    return path


def _wait_for_files(paths: list[Path], grace_seconds: float) -> bool:
    """A stopped pod's containers all get SIGTERM at once, and the main ones need time to end."""
    give_up = float("inf")

    def begin_grace(*_: object) -> None:
        nonlocal give_up
        give_up = min(give_up, time.monotonic() + grace_seconds)

    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, begin_grace)
    while not all(path.exists() for path in paths):
        if time.monotonic() > give_up:
            return False
        time.sleep(_POLL_SECONDS)
    return True
