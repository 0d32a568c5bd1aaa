"""The system calls for namespaces and mounts that Python's `os` lacks."""

import ctypes
import os
import signal
import struct

NEW_MOUNTS = 0x00020000
NEW_HOSTNAME = 0x04000000
NEW_USERS = 0x10000000
NEW_PIDS = 0x20000000

BIND = 0x1000
MOVE = 0x2000
RECURSIVE = 0x4000
SLAVE = 0x80000
NO_SUID_DEV_EXEC = 0xE

_CLONE = {
    "x86_64": 56,
    "aarch64": 220,
    "riscv64": 220,
    "loongarch64": 220,
    "ppc64le": 120,
    "armv7l": 120,
    "i686": 120,
}.get(os.uname().machine)
_CLOSE_RANGE = 436
_MOUNT_SETATTR = 442
_AT_FDCWD = -100
_AT_RECURSIVE = 0x8000
_READ_ONLY = struct.pack("4Q", 1, 0, 0, 0)
_PR_SET_PDEATHSIG = 1
_PR_CAPBSET_DROP = 24

# PyDLL keeps the interpreter's lock through a call, so a cloned child wakes up holding it.
_libc = ctypes.PyDLL(None, use_errno=True)
_syscall, _mount, _prctl, _setns = _libc.syscall, _libc.mount, _libc.prctl, _libc.setns
_sethostname = _libc.sethostname
_long = ctypes.c_long


def _checked(result: int, what: str) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number), what)
    return result


def clone(namespaces: int) -> int:
    """Fork straight into new namespaces. With `unshare`, a PID namespace takes a second fork."""
    if _CLONE is None:
        raise OSError(f"the {os.uname().machine} processor is not supported")
    flags, zero = _long(namespaces | signal.SIGCHLD), _long(0)
    return _checked(_syscall(_long(_CLONE), flags, zero, zero, zero, zero), "new namespaces")


def close_from(descriptor: int) -> None:
    """Not `os.closerange`, which in some builds of Python closes a range number by number."""
    result = _syscall(_long(_CLOSE_RANGE), _long(descriptor), _long(2**31 - 1), _long(0))
    _checked(result, "closing files, which needs Linux 5.9")


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    encode = os.fsencode
    result = _mount(encode(source), encode(target), encode(kind), _long(flags), encode(options))
    _checked(result, f"mount {source}")


def bind(source: str, target: str, *, read_only: bool) -> None:
    mount(source, target, flags=BIND | RECURSIVE)
    if read_only:
        make_read_only(target)


def make_read_only(target: str) -> None:
    place = (_long(_AT_FDCWD), os.fsencode(target), _long(_AT_RECURSIVE))
    result = _syscall(_long(_MOUNT_SETATTR), *place, _READ_ONLY, _long(len(_READ_ONLY)))
    _checked(result, "a read-only mount, which needs Linux 5.12")


def join_namespace(descriptor: int) -> None:
    _checked(_setns(descriptor, 0), "join a namespace")


def set_hostname(name: str) -> None:
    encoded = name.encode()
    _checked(_sethostname(encoded, _long(len(encoded))), "set the host name")


def die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, _long(signal.SIGKILL))


def drop_capability(number: int) -> None:
    _prctl(_PR_CAPBSET_DROP, _long(number))
