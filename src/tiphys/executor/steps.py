"""Running the templates that have no container of their own."""

import tempfile
from pathlib import Path

from tiphys.artifacts.driver import Secrets
from tiphys.artifacts.errors import ArtifactError, file_errors
from tiphys.artifacts.storage import Storage
from tiphys.executor.errors import StepFailed
from tiphys.executor.following import Follower
from tiphys.executor.spans import span
from tiphys.expressions.errors import ExpressionError
from tiphys.ports.task import Outcome, Task


def run_step(
    task: Task, storage: Storage, secrets: Secrets, follower: Follower | None = None
) -> Outcome:
    """Run an http, data, plugin or resource template to its end."""
    try:
        with file_errors():
            return _run(task, storage, secrets, follower or Follower(task.progress_file))
    except (StepFailed, ArtifactError, ExpressionError) as error:
        return Outcome("Failed", str(error))


def _run(task: Task, storage: Storage, secrets: Secrets, follower: Follower) -> Outcome:
    # Each step is a new process, which should import only what it uses.
    template = task.template
    if template.http is not None:
        from tiphys.executor.http import run_http

        return run_http(template.http, secrets)
    if template.data is not None:
        from tiphys.executor.data import run_data

        with span("processDataTemplate"):
            return run_data(template.data, storage)
    if template.plugin is not None:
        from tiphys.executor.plugin import run_plugin

        return run_plugin(task, follower)
    if template.resource is not None:
        from tiphys.executor.resource import run_resource

        with tempfile.TemporaryDirectory(dir=task.scratch_dir or None) as scratch:
            return run_resource(task, template.resource, storage, Path(scratch))
    return Outcome("Error", f"template '{template.name}' is not one that the executor runs")
