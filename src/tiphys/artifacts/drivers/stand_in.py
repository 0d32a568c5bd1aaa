"""A file or a working tree of this machine, in the place of a URL or a Git repository."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from tiphys.artifacts.driver import Driver
from tiphys.artifacts.errors import ArtifactNotFound
from tiphys.artifacts.files import read_chunks
from tiphys.base.virtual_env import holds_installed_packages
from tiphys.spec.project.types import LOCAL_FOLDER


class StandInDriver(Driver):
    name = "a project's stand-in"

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise ArtifactNotFound(f"{path}, which stands in for it, does not exist")
        self._path = path

    def stream(self, key: str) -> Iterator[bytes]:
        return read_chunks(self._path.open("rb"))

    def load(self, key: str, destination: Path) -> None:
        if not self._path.is_dir():
            return super().load(key, destination)

        def left_out(folder: str, names: list[str]) -> list[str]:
            return [name for name in names if _no_clone_has(Path(folder, name), destination)]

        shutil.copytree(self._path, destination, symlinks=True, ignore=left_out)
        return None


def _no_clone_has(path: Path, destination: Path) -> bool:
    is_special = not (path.is_symlink() or path.is_file() or path.is_dir())
    is_home = (path / "store.db").is_file() and destination.is_relative_to(path)
    is_ours = path.name in (LOCAL_FOLDER, "__pycache__") or destination.parent == path
    return holds_installed_packages(str(path)) or is_special or is_home or is_ours
