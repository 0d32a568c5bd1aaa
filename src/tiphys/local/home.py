"""The home: the folder that holds one machine's state, shared by every `tiphys` process."""

import contextlib
import os
import stat
from pathlib import Path

from tiphys.base.errors import Unusable

_FOLDERS = ("artifacts", "steps", "claims", "loans", "lock-owners", "cache")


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
        raise cannot_keep_state(home, error) from error
    return path


def cannot_keep_state(home: Path, error: OSError) -> Unusable:
    return Unusable(
        f"cannot keep state in {home}: {error.strerror}. Set TIPHYS_HOME to another folder."
    )


def close_to_others(home: Path) -> None:
    """Close those of our folders that an earlier Tiphys, or the user, left open.

    The home itself may hold other things, so its mode stays. So do the modes within the folders,
    where steps that run as other users need them.
    """
    for name in _FOLDERS:
        with contextlib.suppress(OSError):  # It is absent, or the home is read-only.
            if (mode := (home / name).stat().st_mode) & 0o077:
                (home / name).chmod(stat.S_IMODE(mode) & ~0o077)


def artifact_folder(home: Path) -> Path:
    """The artifact repository, when none is configured."""
    return home / "artifacts"
