"""A local folder that stands in for a repository. Like a bucket, it keeps no modes or links."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tiphys.artifacts.errors import ArtifactError
from tiphys.artifacts.files import read_chunks, regular_files
from tiphys.artifacts.keyed import KeyedDriver

_PARTIAL = ".tiphys-partial-"


class FolderDriver(KeyedDriver):
    name = "the local artifact folder"

    def __init__(self, root: Path) -> None:
        self._root = root

    def read(self, key: str) -> Iterator[bytes]:
        try:
            return read_chunks((self._root / key).open("rb"))
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            raise self._missing(key) from None

    def write(self, source: Path, key: str) -> None:
        self._root.mkdir(parents=True, exist_ok=True)
        # Readers see the old content or the new, never a part.
        partial = self._root / (_PARTIAL + os.urandom(8).hex())
        try:
            shutil.copyfile(source, partial)
            while partial.exists():
                # A deletion nearby may prune the empty folder between these two calls.
                with suppress(FileNotFoundError):
                    (self._root / key).parent.mkdir(parents=True, exist_ok=True)
                    partial.replace(self._root / key)
        except (FileExistsError, IsADirectoryError, NotADirectoryError):
            raise ArtifactError(
                f"cannot save {key}: in {self.name}, one key cannot be both a file and a folder"
            ) from None
        finally:
            partial.unlink(missing_ok=True)

    def exists(self, key: str) -> bool:
        return (self._root / key).is_file()

    def remove(self, key: str) -> None:
        (self._root / key).unlink(missing_ok=True)
        with suppress(OSError):
            for parent in Path(key).parents[:-1]:
                (self._root / parent).rmdir()

    def keys_below(self, key: str) -> Iterator[str]:
        if (self._root / key).is_dir():
            for path in regular_files(self._root / key):
                if not path.name.startswith(_PARTIAL):
                    yield str(path.relative_to(self._root))
