"""The host runner: plain processes, which borrow the paths that their templates name."""

import contextlib
import os
import posixpath

from tiphys.base.errors import PortError
from tiphys.local.runner.files.journal import Record
from tiphys.local.runner.files.view import Mount, View
from tiphys.local.runner.isolations.isolation import (
    Draft,
    Isolation,
    Setting,
    copy_outputs,
    require_command,
)
from tiphys.local.runner.kubelet.environment import inherited_variables
from tiphys.local.supervisor.jobs import Job, Loan, is_within
from tiphys.local.supervisor.leftovers import close_to_others
from tiphys.spec.types.base import KubeObject


class HostIsolation(Isolation):
    def __init__(self) -> None:
        self._inherited = inherited_variables()
        if temporary := os.environ.get("TMPDIR"):
            self._inherited["TMPDIR"] = temporary

    def view(self, setting: Setting, spec: KubeObject) -> View:
        """Relative paths lead to a folder of the step's own, so they need no loan."""
        folder = setting.job["folder"]
        own = f"{folder}/{spec['name']}.work"
        os.mkdir(own)
        cwd = posixpath.join(own, spec["workingDir"]) if spec.get("workingDir") else own
        return View(f"{folder}/outputs", cwd, {own: Mount(own)})

    def mount_path(self, draft: Draft, path: str) -> str:
        return path

    def give_progress_file(self, draft: Draft, job: Job) -> str:
        job["progress"] = f"{job['folder']}/progress"
        return job["progress"]

    def give_file(self, draft: Draft, path: str, source: str) -> str:
        return source

    def inherited(self, setting: Setting, draft: Draft) -> dict[str, str]:
        return self._inherited

    def show_folders(self, draft: Draft, folders: list[str]) -> None:
        """It sees them already."""

    def shelter_input(self, source: str) -> None:
        close_to_others(source)

    def complete(self, setting: Setting, draft: Draft) -> None:
        require_command(draft, "host")
        view, container = draft.view, draft.container
        container["cwd"] = view.cwd
        container["env"] = self._inherited | {"HOSTNAME": setting.step.name} | container["env"]
        cwd = view.canonical(view.cwd) if draft.spec.get("workingDir") else None
        if cwd and (is_mounted := view.mount_point_of(cwd)):
            os.makedirs(view.place(cwd), exist_ok=True)
        for path, mount in list(view.mounts.items()):
            if path in draft.inputs:
                _add(setting, Loan(path=path, kind="input", private=view.mounts.pop(path).source))
            elif path != mount.source:
                _add(setting, Loan(path=path, kind="volume", private=_in_home(setting, mount)))
        for path in map(view.canonical, draft.outputs):
            if view.mount_point_of(path) is None:
                _add(setting, Loan(path=path, kind="output", private=""))
        copy_outputs(setting, draft)
        # With loans it is made later, since its path may be one of them.
        if cwd and not is_mounted and not setting.job["loans"]:
            os.makedirs(cwd, exist_ok=True)

    def explain_absence(self, record: Record, paths: list[str]) -> str:
        assert record.view
        with contextlib.suppress(OSError, ValueError):  # Then that is the fault.
            for path in map(record.view.canonical, paths):
                if os.path.exists(path) and not record.view.place(path).exists():
                    return f" ({path} is on this machine, but the step did not write it)"
        return ""


def _in_home(setting: Setting, mount: Mount) -> str:
    """A link is known to be ours by leading into the home, so a hostPath is reached through it."""
    if is_within(mount.source, os.path.dirname(setting.job["loan_locks"])):
        return mount.source
    link = f"{setting.job['folder']}/host-{mount.source.replace('/', '%')[-200:]}"
    if not os.path.lexists(link):
        os.symlink(mount.source, link)
    return link


def _add(setting: Setting, loan: Loan) -> None:
    loans = setting.job["loans"]
    if loan in loans:
        return
    if loan["kind"] == "volume" and any(
        other["kind"] == "volume" and other["path"] == loan["path"] for other in loans
    ):
        raise PortError(
            f"two containers mount different volumes at {loan['path']},"
            " and under the host runner they share one file system"
        )
    loans.append(loan)
