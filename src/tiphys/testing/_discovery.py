"""Which files hold tests. The plugin imports this, so it imports nothing of ours."""

import os
from collections.abc import Iterator

SUFFIXES = (".test.yaml", ".test.yml")
_NOT_SEARCHED = ("node_modules", "venv", "__pycache__")


def is_test_file(path: str) -> bool:
    """Other tools use the suffix too, so the file must also claim to be ours."""
    if not path.endswith(SUFFIXES):
        return False
    try:
        with open(path, "rb") as file:
            text = file.read()
    except OSError:
        return True  # Reading it as tests reports that.
    return b"WorkflowTest" in text or b"tiphys.io/" in text


def files_below(folder: str) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(
            name for name in folders if name[0] != "." and name not in _NOT_SEARCHED
        )
        paths = (os.path.normpath(os.path.join(parent, name)) for name in sorted(files))
        yield from filter(is_test_file, paths)
