"""The home: the folder that holds one machine's state, shared by every `tiphys` process."""

import os
from pathlib import Path

from tiphys.ports.errors import PortError


def find_home(chosen: Path | None = None) -> Path:
    """The home that the user chose, or else the usual one. It need not exist yet."""
    if chosen is None and (named := os.environ.get("TIPHYS_HOME")):
        chosen = Path(named)
    if chosen is None:
        chosen = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state", "tiphys")
    # Steps and background owners do not share our working directory.
    return chosen.expanduser().resolve()


def private_file(home: Path, name: str) -> Path:
    """A file in the home, made if need be. Only its owner may read it: it may hold secrets."""
    path = home / name
    try:
        # Opening a file that exists, and closing it, would drop this process's locks on it.
        if not path.exists():
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    except OSError as error:
        raise PortError(
            f"cannot keep state in {home}: {error.strerror}. Set TIPHYS_HOME to another folder."
        ) from error
    return path


def artifact_folder(home: Path) -> Path:
    """The artifact repository, when none is configured."""
    return home / "artifacts"
