"""Finding the Python virtual environment that belongs to a project."""

import os
from pathlib import Path

_FOLDER_NAMES = (".venv", "venv")


def find_virtual_env(start: Path) -> Path | None:
    """The nearest `.venv` or `venv` in or above `start`, and failing that the activated one."""
    start = Path(os.path.abspath(start))
    for folder in (start, *start.parents):
        for name in _FOLDER_NAMES:
            if _is_virtual_env(folder / name) and not _is_planted(folder / name):
                return folder / name
    activated = os.environ.get("VIRTUAL_ENV")
    return Path(activated).absolute() if activated and _is_virtual_env(Path(activated)) else None


def _is_virtual_env(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg") and os.path.isfile(folder / "bin" / "python")


def _is_planted(folder: Path) -> bool:
    """It is another user's, in a place such as /tmp where anybody could have put it."""
    return folder.lstat().st_uid != os.geteuid() and bool(folder.parent.stat().st_mode & 0o002)
