"""Putting on disk what a step wrote, when we cannot know which files those are."""

import os
import sys
from pathlib import Path


def sync_file_system(path: Path) -> None:
    if sys.platform != "linux":
        os.sync()
        return
    import ctypes

    # Not `os.sync`, which would also wait for every other disk and network mount.
    descriptor = os.open(path, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            number = ctypes.get_errno()
            raise OSError(number, os.strerror(number), str(path))
    finally:
        os.close(descriptor)
