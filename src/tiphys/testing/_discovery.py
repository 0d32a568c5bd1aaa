"""Which files hold tests. The plugin imports this, so it loads nothing of ours."""

import os
from collections.abc import Iterator

SUFFIXES = (".test.yaml", ".test.yml")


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
    from tiphys.base.virtual_env import own_files_below

    return filter(is_test_file, map(os.path.normpath, own_files_below(folder)))
