"""What steps of the host runner leave on the host: folders, and inputs that were changed.

Nothing tells what a step wrote from what a user wrote there meanwhile, so it is marked and kept. A
later step that names its path finds the path free, as it would in a container: the leftover is set
aside while that step runs, and then put back.
"""

import contextlib
import os

_MARK = ".tiphys-leftover"
_ASIDE = ".tiphys-aside"
_MARK_TEXT = b"""A step of Tiphys's host runner made this folder, which you may delete.
It is set aside while another step uses its path. Delete this file to have steps see it instead.
"""


def keep(path: str) -> None:
    """A folder's mark is in it. A file's is beside it, and holds only until the file changes."""
    if is_folder(path):
        open_folder(path)
        if not os.listdir(path):
            os.rmdir(path)
            return
        with contextlib.suppress(PermissionError):  # A step may have made it as another user.
            close_to_others(path)
        mark, text = f"{path}/{_MARK}", _MARK_TEXT
    else:
        mark, text = _beside(path, _MARK), _mark_of_file(path)
    with open(mark, "wb") as file:
        file.write(text)


def set_aside(path: str) -> None:
    """Free the path, if what is there is a leftover or part of one."""
    if os.path.lexists(path) and _is_leftover(path):
        os.rename(path, _beside(path, _ASIDE))


def put_back(path: str) -> None:
    """What was set aside, together with what is at the path now."""
    if not os.path.lexists(aside := _beside(path, _ASIDE)):
        return
    if os.path.lexists(path):
        _merge(path, aside)
    os.rename(aside, path)


def is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def open_folder(folder: str) -> None:
    """Let its owner move what is in it, whatever mode an input or a step gave it."""
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        with contextlib.suppress(OSError):
            os.chmod(folder, os.stat(folder).st_mode | 0o700)


def close_to_others(path: str) -> None:
    """It holds an artifact, in a place such as /tmp."""
    if not os.path.islink(path):
        os.chmod(path, os.stat(path).st_mode & 0o7700)


def _beside(path: str, ending: str) -> str:
    folder, name = os.path.split(path)
    return f"{folder}/.{name[:200]}{ending}"


def _mark_of_file(path: str) -> bytes:
    status = os.lstat(path)
    return b"%d %d\n" % (status.st_size, status.st_mtime_ns)


def _is_leftover(path: str) -> bool:
    with contextlib.suppress(OSError), open(_beside(path, _MARK), "rb") as mark:
        if mark.read() == _mark_of_file(path):
            return True
    folder = path if is_folder(path) else os.path.dirname(path)
    while folder != "/" and not os.path.lexists(f"{folder}/{_MARK}"):
        folder = os.path.dirname(folder)
    return folder != "/"


def _merge(new: str, old: str) -> None:
    """A file replaces one of its name, as the step would have. Nothing else is lost."""
    if is_folder(new) and is_folder(old):
        open_folder(new)
        open_folder(old)
        for name in os.listdir(new):
            _merge(f"{new}/{name}", f"{old}/{name}")
        os.rmdir(new)
        return
    if os.path.lexists(old) and is_folder(new) != is_folder(old):
        os.rename(old, f"{old.removesuffix(_ASIDE)}.{os.urandom(4).hex()}")
    os.rename(new, old)
