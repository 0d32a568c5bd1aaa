"""Which folder above a workflow's file is the root of its project."""

import os
from pathlib import Path

from tiphys.base.virtual_env import FOLDER_NAMES
from tiphys.spec.project.types import FILE_NAME

_PACKAGE_MARKS = ("pyproject.toml", "setup.py")


def repository_of(file: Path) -> Path | None:
    """Where a Python file's imports begin, be the project in Python or not."""
    return _nearest(file, (*_PACKAGE_MARKS, FILE_NAME, ".git"))


def working_tree_of(file: Path) -> Path | None:
    """What steps see although no project file says so. A repository alone is no reason to."""
    return _nearest(file, (*_PACKAGE_MARKS, "requirements.txt", *FOLDER_NAMES))


def _nearest(file: Path, marks: tuple[str, ...]) -> Path | None:
    # These hold much else, so a stray mark in them makes no project. A project file is no accident.
    too_wide = {Path(os.path.realpath(each)) for each in (os.path.expanduser("~"), "/", "/tmp")}
    for folder in file.parents:
        is_too_wide = Path(os.path.realpath(folder)) in too_wide
        counted = (each for each in marks if each == FILE_NAME or not is_too_wide)
        if any(os.path.exists(folder / each) for each in counted):
            return folder
    return None
