"""Running a container's command in namespaces of its own, under a PID 1 of ours.

The kernel spares PID 1 every signal that it does not handle, so the user's program must not be it.
When our PID 1 ends, the kernel ends whatever the program left behind. Only in here can the files be
seen as the program saw them, so PID 1 copies the outputs before it ends.
"""

import contextlib
import mmap
import os
import signal
import struct
import time
from typing import NoReturn

from tiphys.local.supervisor import linux
from tiphys.local.supervisor.jobs import CANNOT_RUN, KILL_COMMAND, Container, Copies, Sandbox
from tiphys.local.supervisor.loop import exit_code
from tiphys.local.supervisor.root import Host, Root
from tiphys.local.supervisor.spawning import CannotRun, Streams, signal_group, spawn
from tiphys.local.supervisor.usage import Reaped, used_by_children

# The first byte of what the child writes to its status pipe. It writes nothing if all is well.
COMMAND_FAULT = b"c"
SANDBOX_FAULT = b"s"

_AWAITED = {signal.SIGCHLD, signal.SIGTERM, KILL_COMMAND}
# As in any container, the step cannot mount, load modules, or set the host's clock or network:
# NET_ADMIN, SYS_MODULE, SYS_RAWIO, SYS_ADMIN, SYS_BOOT and SYS_TIME.
_DROPPED_CAPABILITIES = (12, 16, 17, 21, 22, 25)
_STATUS = 3


class UsagePage:
    """Memory in which PID 1 leaves what the command used, apart from what PID 1 itself did."""

    _LAYOUT = struct.Struct("dQ?")

    def __init__(self) -> None:
        self._page = mmap.mmap(-1, self._LAYOUT.size)

    def hide_from_later_forks(self) -> None:
        self._page.madvise(mmap.MADV_DONTFORK)

    def put(self, used: Reaped) -> None:
        self._LAYOUT.pack_into(self._page, 0, *used)

    def take(self) -> Reaped | None:
        """None if PID 1 was killed, or the command never started."""
        with self._page:
            used = Reaped(*self._LAYOUT.unpack(self._page))
        return used if used.peak_bytes else None


class Sandboxes:
    def __init__(self) -> None:
        self._host = Host()
        with open("/proc/self/uid_map", "rb") as mapping:
            self._real_root = os.geteuid() == 0 and mapping.read().split()[2] == b"4294967295"

    def start(
        self, container: Container, streams: Streams, attempt: int, *, interactive: bool = False
    ) -> tuple[int, int, UsagePage]:
        """Its PID 1, a pipe that closes once the command has started or cannot, and its usage."""
        sandbox = container["sandbox"]
        assert sandbox
        if time.monotonic() > self._host.expires:
            self._host = Host()
        if container["copies"]:
            # Only now, since its libraries slow every fork. PID 1 must not import from its root.
            import tiphys.local.supervisor.copying  # noqa: F401
        identity = os.geteuid(), os.getegid()
        page = UsagePage()
        status, report = os.pipe()
        # A signal that comes before PID 1 is ready for it is lost, unless it is blocked.
        signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
        try:
            pid = self._clone()
            if pid == 0:
                self._be_init(
                    container, sandbox, identity, (*streams, report), attempt, interactive, page
                )
        except OSError:
            os.close(status)
            raise
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _AWAITED)
            os.close(report)
        page.hide_from_later_forks()
        return pid, status, page

    def join(self, pid: int) -> None:
        """Make this process see the files that a running sandbox sees."""
        root = os.open(f"/proc/{pid}/root", os.O_RDONLY)
        kinds = ["mnt", "uts", "pid"] if self._real_root else ["user", "mnt", "uts", "pid"]
        for descriptor in [os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY) for kind in kinds]:
            linux.join_namespace(descriptor)
        os.fchdir(root)
        os.chroot(".")

    def _clone(self) -> int:
        namespaces = linux.NEW_MOUNTS | linux.NEW_PIDS | linux.NEW_HOSTNAME
        if self._real_root:
            try:
                return linux.clone(namespaces)
            except PermissionError:
                self._real_root = False
        return linux.clone(namespaces | linux.NEW_USERS)

    def _be_init(
        self,
        container: Container,
        sandbox: Sandbox,
        identity: tuple[int, int],
        descriptors: tuple[int, ...],
        attempt: int,
        interactive: bool,
        page: UsagePage,
    ) -> NoReturn:
        code = CANNOT_RUN
        try:
            # Above all the journals must go: each is locked for as long as anyone has it open.
            for number, descriptor in enumerate(descriptors):
                os.dup2(descriptor, number, inheritable=number != _STATUS)
            linux.close_from(_STATUS + 1)
            linux.die_with_parent()
            if not self._real_root:
                _become_root(*identity)
            copies = None if interactive else container["copies"]
            outside = os.open(os.path.dirname(sandbox["root"]), os.O_PATH) if copies else -1
            Root(sandbox, self._host, attempt, real_root=self._real_root).enter()
            linux.set_hostname(sandbox["hostname"])
            if not sandbox["privileged"]:
                for capability in _DROPPED_CAPABILITIES:
                    linux.drop_capability(capability)
            if interactive:
                _take_terminal()
            argv, env, cwd = container["argv"], container["env"], container["cwd"]
            pid = spawn(argv, env, cwd, (0, 1, 2), own_group=not interactive)
            os.close(_STATUS)
            code = _wait_as_init(pid)
            _reap_the_rest()
            page.put(used_by_children())
            if copies:
                _copy_outputs(copies, sandbox, outside)
        except CannotRun as error:
            os.write(_STATUS, COMMAND_FAULT + os.fsencode(str(error)))
        except Exception as error:
            os.write(_STATUS, SANDBOX_FAULT + os.fsencode(f"cannot make the sandbox: {error}"))
        finally:
            os._exit(code)


def _become_root(user: int, group: int) -> None:
    """Most images run as root, so the user is root inside, with no more rights than outside."""
    for name, text in (
        ("setgroups", "deny"),
        ("uid_map", f"0 {user} 1"),
        ("gid_map", f"0 {group} 1"),
    ):
        descriptor = os.open(f"/proc/self/{name}", os.O_WRONLY)
        os.write(descriptor, text.encode())
        os.close(descriptor)


def _take_terminal() -> None:
    """A shell's job control needs a foreground group that has a number in its namespace."""
    if os.isatty(0):
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTTOU, signal.SIGINT})
        os.setpgid(0, 0)
        os.tcsetpgrp(0, os.getpid())


def _wait_as_init(program: int) -> int:
    while True:
        received = signal.sigwaitinfo(_AWAITED)
        if received.si_signo == signal.SIGTERM:
            signal_group(program, signal.SIGTERM)
        elif received.si_signo == KILL_COMMAND and not received.si_pid:  # It came from outside.
            _kill_the_rest()
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == program:
                return exit_code(ended[1])


def _kill_the_rest() -> None:
    assert os.getpid() == 1  # So -1 reaches only the sandbox's own processes.
    with contextlib.suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)


def _reap_the_rest() -> None:
    _kill_the_rest()
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()


def _copy_outputs(copies: Copies, sandbox: Sandbox, step_folder: int) -> None:
    from tiphys.local.supervisor.copying import Copier

    # From here on an absolute path is the container's, and a relative one is in the step's folder.
    os.fchdir(step_folder)
    folder, upper = os.path.basename(copies["folder"]), os.path.basename(sandbox["root"])
    with contextlib.suppress(OSError):  # Whoever collects finds that the copy is unfinished.
        copier = Copier(copies, folder, old={}, upper=upper)
        copier.copy_all()
        # Such as the host's /etc/shadow, which must not fail a step that saves /etc.
        for path in copier.unreadable:
            os.write(2, b"tiphys: %s is not saved: the step may not read it\n" % os.fsencode(path))
