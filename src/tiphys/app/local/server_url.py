"""Where a home's server listens, for the commands that point a browser at it."""

from pathlib import Path

from tiphys.local.home import private_file
from tiphys.local.ownership import FileOwnership

_URL_FILE = "server.v1.url"


def note_server_url(home: Path, url: str) -> None:
    private_file(home, _URL_FILE).write_text(url)


def running_server_url(home: Path) -> str:
    """Where the home's server listens, or "" if it has none now."""
    noted = home / _URL_FILE
    return noted.read_text() if noted.exists() and FileOwnership(home).is_served() else ""
