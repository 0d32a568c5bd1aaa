"""A step staged as for a run, with a shell on the terminal in place of its command."""

import asyncio
import marshal
import signal
import tempfile
from collections.abc import Sequence

from tiphys.base.errors import PortError
from tiphys.base.threads import in_thread
from tiphys.local.runner.files.folders import write_file
from tiphys.local.runner.preparing.launching import Launch, new_record
from tiphys.local.runner.run import Run
from tiphys.local.supervisor.jobs import SUPERVISOR
from tiphys.pods.needs import runs_executor
from tiphys.ports.runner import Step

_BEST_SHELL = ["sh", "-c", "if command -v bash >/dev/null; then exec bash; else exec sh; fi"]


async def open_shell(run: Run, step: Step, command: Sequence[str]) -> int:
    if runs_executor(step.template):
        raise PortError("only a container, script or containerSet template has a shell")
    with run.folders.in_use():
        run.folders.note_runner(run.runner)
        return await _open_in_own_folder(run, step, command)


async def _open_in_own_folder(run: Run, step: Step, command: Sequence[str]) -> int:
    folder = tempfile.mkdtemp(prefix="shell-", dir=run.folders.top)
    record = new_record(run, step)
    try:
        await run.load()
        launch = Launch(run, folder, step)
        record = launch.setting.record
        launch.setting.interactive = True
        await launch.read()
        await in_thread(lambda: launch.prepare(list(command) or _BEST_SHELL))
        write_file(job := f"{folder}/job", marshal.dumps({**launch.setting.job}), 0o600)
        shell = await asyncio.create_subprocess_exec(*SUPERVISOR, "foreground", job)
        before = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the shell's.
        try:
            return await shell.wait()
        finally:
            signal.signal(signal.SIGINT, before)
    except OSError as error:
        raise PortError(f"cannot stage the step: {error}") from error
    finally:
        run.context.isolation(record.runner).dispose(record)
        run.context.isolation(run.runner).remove_folder(folder)
