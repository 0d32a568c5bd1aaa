"""The sandbox runner: the host's programs, in namespaces, under a private root."""

import os
import posixpath
import stat

from tiphys.local.runner.files.folders import make_root, write_file
from tiphys.local.runner.files.view import Mount, View
from tiphys.local.runner.isolations.isolation import (
    Draft,
    Isolation,
    Setting,
    copy_outputs,
    mentioned_paths,
    require_command,
)
from tiphys.local.runner.kubelet.downward import STEP_IP
from tiphys.local.runner.kubelet.environment import inherited_variables
from tiphys.local.supervisor.jobs import FRESH_FOLDERS, NOT_MIRRORED, Sandbox, is_within
from tiphys.pods.build import RUN_FOLDER
from tiphys.spec.types.base import KubeObject

_HOSTS_FILE = "/etc/hosts"
_HOST_NAME_LENGTH = 63


class SandboxIsolation(Isolation):
    def __init__(self) -> None:
        self._inherited = inherited_variables()
        self._exposed = _needed_from_fresh_folders(self._inherited["PATH"])
        self._run_folder = os.path.realpath(RUN_FOLDER)
        self._hosts_file = os.path.realpath(_HOSTS_FILE)
        self._hosts: bytes | None
        try:
            with open(_HOSTS_FILE, "rb") as file:
                self._hosts = file.read()
        except OSError:
            self._hosts = None

    def view(self, setting: Setting, spec: KubeObject) -> View:
        root = f"{setting.job['folder']}/{spec['name']}.root"
        make_root(root)
        return View(root, posixpath.join("/", spec.get("workingDir") or ""), shows_host=True)

    def give_file(self, draft: Draft, path: str, source: str) -> str:
        if path != RUN_FOLDER:
            return super().give_file(draft, path, source)
        draft.view.mounts[self._run_folder] = Mount(source)  # Every step has it: spare the search.
        return path

    def inherited(self, setting: Setting, draft: Draft) -> dict[str, str]:
        return self._inherited

    def show_folders(self, draft: Draft, folders: list[str]) -> None:
        """It sees the rest of this machine already."""
        hidden = [each for each in folders if _is_fresh(each) and each not in FRESH_FOLDERS]
        super().show_folders(draft, hidden)

    def give_private_copy(self, draft: Draft, path: str, source: str) -> None:
        if os.path.isdir(source):
            draft.private_copies[draft.view.canonical(path)] = source
        else:
            super().give_private_copy(draft, path, source)

    def complete(self, setting: Setting, draft: Draft) -> None:
        require_command(draft, "sandbox")
        view, container, folder = draft.view, draft.container, setting.job["folder"]
        hostname = setting.pod.get("hostname") or setting.step.name
        hostname = hostname[:_HOST_NAME_LENGTH].rstrip("-.")
        written = [*view.mounts, *draft.private_copies, *map(view.canonical, draft.outputs)]
        for path in written:
            _claim_folders(view, posixpath.dirname(path))
        for path in draft.private_copies:
            os.makedirs(view.root + path, exist_ok=True)
        if os.geteuid():
            for mentioned in _mentioned_folders(setting, draft):
                written.append(mentioned)
                _claim_folders(view, mentioned)
        if view.cwd != "/":
            written.append(cwd := view.canonical(view.cwd))
            _claim_folders(view, cwd)
            view.place(cwd).mkdir(parents=True, exist_ok=True)
        mounts = {
            path: Mount(path, read_only=True)
            for path in self._exposed
            if not any(is_within(path, copy) for copy in draft.private_copies)
        }
        if self._hosts is not None and view.mount_point_of(self._hosts_file) is None:
            write_file(f"{folder}/hosts", self._hosts + _host_entries(hostname, setting.pod))
            mounts[self._hosts_file] = Mount(f"{folder}/hosts")
        mounts = {at: each for at, each in mounts.items() if not view.mount_point_of(at)}
        mounts |= view.mounts
        container["cwd"] = view.cwd
        container["env"] = self._inherited | {"HOSTNAME": hostname} | container["env"]
        container["sandbox"] = Sandbox(
            root=view.root,
            scratch=f"{folder}/{container['name']}.overlay",
            hostname=hostname,
            mounts=[(at, mounts[at].source, mounts[at].read_only) for at in sorted(mounts)],
            private_copies=sorted(draft.private_copies.items()),
            written=written,
            privileged=bool((draft.spec.get("securityContext") or {}).get("privileged")),
        )
        copy_outputs(setting, draft)


def _is_fresh(path: str) -> bool:
    return any(is_within(path, fresh) for fresh in FRESH_FOLDERS)


def _mentioned_folders(setting: Setting, draft: Draft) -> list[str]:
    """The host's folders that the step's own text names, and that it may mean to write.

    Without root, a folder of another user's is writable only if it was claimed beforehand.
    """
    folders = set()
    for path in mentioned_paths(setting, draft):
        while path != "/" and not os.path.isdir(path):
            path = posixpath.dirname(path)
        folders.add(os.path.realpath(path))
    return [
        folder
        for folder in folders - {"/"}
        if not any(is_within(folder, top) for top in NOT_MIRRORED)
        and not draft.view.mount_point_of(folder)
    ]


def _claim_folders(view: View, path: str) -> None:
    """Make the host's folders on the way to a path the step's own, so that it may write there."""
    reached = ""
    for name in filter(None, path.split("/")):
        reached += f"/{name}"
        if _is_fresh(reached) or reached in view.mounts or not os.path.isdir(reached):
            return
        if not os.path.isdir(own := view.root + reached):
            os.mkdir(own)
            os.chmod(own, stat.S_IMODE(os.stat(reached).st_mode) | stat.S_IRWXU)


def _needed_from_fresh_folders(search_path: str) -> list[str]:
    """The programs on PATH, and the resolver's settings, that an empty /tmp or /run would hide."""
    needed = set()
    for path in (*search_path.split(":"), "/etc/resolv.conf"):
        for spelling in {path, os.path.realpath(path)}:
            parent = os.path.dirname(spelling)
            is_installation = spelling.endswith("/bin") and os.path.isdir(f"{parent}/lib")
            needed.add(parent if is_installation and parent not in FRESH_FOLDERS else spelling)
    found = [p for p in needed if _is_fresh(p) and p not in FRESH_FOLDERS and os.path.exists(p)]
    return [p for p in found if not any(p != other and is_within(p, other) for other in found)]


def _host_entries(hostname: str, pod: KubeObject) -> bytes:
    lines = ["", f"{STEP_IP}\t{hostname}"]
    for alias in pod.get("hostAliases") or ():
        lines.append("\t".join([alias.get("ip") or "", *(alias.get("hostnames") or ())]))
    return "\n".join([*lines, ""]).encode()
