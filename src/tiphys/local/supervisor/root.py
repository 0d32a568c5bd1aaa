"""A sandbox's root: the host's files, with every write going to a folder of the step's own.

Real root lays one overlay over `/`. In a user namespace the kernel refuses an overlay of a folder
that has mounts below it, so the root is put together folder by folder. Where no overlay can be had,
a folder is read-only but for the paths that the template names. Either way a file written at PATH
ends up at `root/PATH`.
"""

import os
import re
import time

from tiphys.local.supervisor import linux
from tiphys.local.supervisor.jobs import FRESH_FOLDERS, NOT_MIRRORED, Sandbox, is_within

# Without privilege these belong to nobody and cannot be written, so an overlay would buy nothing.
_SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/boot", "/snap", "/nix")
_FEW_ENTRIES = 16  # A folder this small is worth a mount for each entry, to leave it writable.
_SURVEY_SECONDS = 2


class Host:
    """What is known of the host's root, found out once for many sandboxes."""

    def __init__(self) -> None:
        self.expires = time.monotonic() + _SURVEY_SECONDS
        with open("/proc/self/mounts", "rb") as table:
            points = {_unescape(line.split()[1]) for line in table} - {"/"}
        self.mount_points = sorted(
            point for point in points if not any(is_within(point, top) for top in NOT_MIRRORED)
        )
        self.outer_mounts: list[str] = []
        for point in self.mount_points:
            if not any(is_within(point, outer) for outer in self.outer_mounts):
                self.outer_mounts.append(point)
        self.home = os.path.realpath(os.path.expanduser("~"))
        self.top = [
            (entry, entry.is_dir(follow_symlinks=False) and _looks_empty(entry.path))
            for entry in os.scandir("/")
            if entry.path not in NOT_MIRRORED
        ]


class Root:
    def __init__(self, sandbox: Sandbox, host: Host, attempt: int, *, real_root: bool) -> None:
        self._sandbox, self._host, self._real_root = sandbox, host, real_root
        self._upper = self._root = sandbox["root"]
        # An overlay that skips syncing refuses a work folder that has been used before.
        self._work = f"{sandbox['scratch']}-{attempt}"
        self._written = [*sandbox["written"], host.home, "/var/tmp"]
        self._overlays = 0

    def enter(self) -> None:
        linux.mount("none", "/", flags=linux.RECURSIVE | linux.SLAVE)
        # The whole root's overlay hides its own upper folder, which a private copy needs too.
        upper = os.open(self._upper, os.O_PATH) if self._sandbox["private_copies"] else None
        if not (self._real_root and self._mirror_whole()):
            self._mirror_by_folder()
        elif upper is not None:
            self._upper = f"/proc/self/fd/{upper}"
        root = self._root
        self._mount_kernel_folders()
        for path, source in self._sandbox["private_copies"]:
            if not self._overlay(path, source):
                linux.bind(source, root + path, read_only=True)
        for path, source, read_only in self._sandbox["mounts"]:
            _make_mount_point(root + path, folder=os.path.isdir(source))
            linux.bind(source, root + path, read_only=read_only)
        os.chdir(root)
        # Cheaper than pivot_root, and unlike a bare chroot it lets the step nest namespaces.
        linux.mount(".", "/", flags=linux.MOVE)
        os.chroot(".")

    def _mirror_whole(self) -> bool:
        others = self._host.outer_mounts
        if any(self._is_written(point) and os.path.isdir(point) for point in others):
            return False
        try:
            for folder in FRESH_FOLDERS:
                os.setxattr(self._root + folder, "trusted.overlay.opaque", b"y")
        except OSError:
            return False
        if not self._overlay("/"):
            return False
        for point in others:
            self._show_read_only(point)
        return True

    def _mirror_by_folder(self) -> None:
        # Mounted elsewhere, since an overlay's upper and work folders must be on one mount.
        os.mkdir(root := self._work)
        linux.mount(self._upper, root, flags=linux.BIND)
        self._root = root
        for folder in (self._host.home, "/var/tmp"):
            os.makedirs(root + folder, exist_ok=True)
        for folder in ("/proc", "/sys", "/dev"):
            _make_mount_point(root + folder, folder=True)
        for entry, empty in self._host.top:
            if empty:
                _make_mount_point(root + entry.path, folder=True)
            else:
                self._place(entry, writable=self._real_root or entry.path not in _SYSTEM_FOLDERS)

    def _place(self, entry: os.DirEntry[str], *, writable: bool) -> None:
        path, inside = entry.path, self._root + entry.path
        if entry.is_symlink():
            if not os.path.lexists(inside):
                os.symlink(os.readlink(path), inside)
        elif entry.is_dir() and (writable or self._is_written(path)):
            _make_mount_point(inside, folder=True)
            self._mirror(path)
        elif path not in self._written:
            self._show_read_only(path)

    def _mirror(self, folder: str) -> None:
        below = folder + "/"
        has_mounts = any(point.startswith(below) for point in self._host.mount_points)
        if not has_mounts and self._overlay(folder):
            return
        if not os.access(folder, os.R_OK | os.X_OK):
            self._show_read_only(folder)
            return
        entries = list(os.scandir(folder))
        if self._is_written(folder) or len(entries) <= _FEW_ENTRIES:
            for entry in entries:
                self._place(entry, writable=False)
        else:
            self._show_read_only(folder)

    def _is_written(self, folder: str) -> bool:
        return any(is_within(path, folder) for path in self._written)

    def _overlay(self, folder: str, source: str = "") -> bool:
        self._overlays += 1
        work, upper = f"{self._work}-{self._overlays}", self._upper + folder.rstrip("/")
        os.mkdir(work)
        # Without `volatile`, each step's end would sync the whole disk.
        options = (
            f"lowerdir={_escape(source or folder)},upperdir={_escape(upper)}"
            f",workdir={_escape(work)},volatile,index=off,metacopy=off"
            f"{'' if self._real_root else ',userxattr'}"
        )
        try:
            linux.mount("overlay", self._root + folder, "overlay", options=options)
        except OSError:
            return False
        return True

    def _show_read_only(self, path: str) -> None:
        try:
            _make_mount_point(self._root + path, folder=os.path.isdir(path))
            linux.mount(path, self._root + path, flags=linux.BIND | linux.RECURSIVE)
        except OSError:
            return  # It has gone, or is another user's: the step does without it.
        linux.make_read_only(self._root + path)

    def _mount_kernel_folders(self) -> None:
        root = self._root
        try:
            linux.mount("proc", root + "/proc", "proc", linux.NO_SUID_DEV_EXEC)
        except PermissionError:  # Inside a container, whose own /proc is partly masked.
            linux.bind("/proc", root + "/proc", read_only=False)
        self._show_read_only("/sys")
        targets = [path for path, _, _ in self._sandbox["mounts"] if path.startswith("/dev/")]
        if all(os.path.exists(path) for path in targets):
            # Devices on a read-only mount can still be written. New files cannot be made.
            linux.bind("/dev", root + "/dev", read_only=True)
        else:
            linux.mount("tmpfs", root + "/dev", "tmpfs", options="mode=755")
            for entry in os.scandir("/dev"):
                self._place(entry, writable=False)
        if os.path.isdir(root + "/dev/shm") and not os.path.islink(root + "/dev/shm"):
            linux.mount("tmpfs", root + "/dev/shm", "tmpfs")


def _make_mount_point(path: str, *, folder: bool) -> None:
    if os.access(path, os.F_OK):
        return
    try:
        os.mkdir(path) if folder else os.close(os.open(path, os.O_CREAT, 0o644))
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path))
        _make_mount_point(path, folder=folder)


def _looks_empty(folder: str) -> bool:
    try:
        with os.scandir(folder) as entries:
            return next(entries, None) is None
    except OSError:
        return not os.access(folder, os.X_OK)


def _escape(path: str) -> str:
    return path.replace("\\", "\\\\").replace(",", "\\,").replace(":", "\\:")


def _unescape(field: bytes) -> str:
    return os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda match: bytes([int(match[1], 8)]), field))
