"""Finding a project's virtual environment, and telling installed packages from its own files."""

import os
from collections.abc import Iterator
from pathlib import Path

FOLDER_NAMES = (".venv", "venv")
# The second is outside any environment's folder if the project's own folder is the environment.
_NOT_SEARCHED = ("__pycache__", "site-packages")


def find_virtual_env(start: Path) -> Path | None:
    """The nearest `.venv` or `venv` in or above `start`, and failing that the activated one."""
    start = Path(os.path.abspath(start))
    for folder in (start, *start.parents):
        for name in FOLDER_NAMES:
            if _is_virtual_env(folder / name) and not _is_planted(folder / name):
                return folder / name
    activated = os.environ.get("VIRTUAL_ENV")
    return Path(activated).absolute() if activated and _is_virtual_env(Path(activated)) else None


def holds_installed_packages(folder: str) -> bool:
    """It is npm's, or a virtual or conda environment of any name."""
    return (
        os.path.basename(folder) == "node_modules"
        or os.path.isfile(f"{folder}/pyvenv.cfg")
        or os.path.isdir(f"{folder}/conda-meta")
    )


def own_files_below(top: str) -> Iterator[str]:
    """In a fixed order, and without what is in hidden folders and among installed packages."""
    for parent, folders, names in os.walk(top):
        shown = (name for name in sorted(folders) if name[0] != "." and name not in _NOT_SEARCHED)
        folders[:] = [name for name in shown if not holds_installed_packages(f"{parent}/{name}")]
        yield from (os.path.join(parent, name) for name in sorted(names))


def _is_virtual_env(folder: Path) -> bool:
    return os.path.isfile(folder / "pyvenv.cfg") and os.path.isfile(folder / "bin" / "python")


def _is_planted(folder: Path) -> bool:
    """It is another user's, in a place such as /tmp where anybody could have put it."""
    return folder.lstat().st_uid != os.geteuid() and bool(folder.parent.stat().st_mode & 0o002)
