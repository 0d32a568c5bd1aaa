"""The token of a home's server, and the tickets of links that log a browser in once."""

import hmac
import os
import secrets
import time
from contextlib import suppress
from pathlib import Path

from tiphys.local.home import private_file

_FILE = "server.v1.token"
_TICKET_FILE = "server.v1.ticket."
_TICKET_SECONDS = 600


class HomeToken:
    """The file is read each time, so deleting it revokes the token at once."""

    def __init__(self, home: Path) -> None:
        self._path = home / _FILE

    def read(self) -> str:
        """The token, which is made if there is none."""
        with suppress(FileNotFoundError):
            if token := self._path.read_text(errors="replace").strip():
                return token
            self._path.unlink()
        draft = private_file(self._path.parent, f"{_FILE}.{os.getpid()}")
        draft.write_text(secrets.token_urlsafe(32) + "\n")
        with suppress(FileExistsError):  # Another process was first.
            os.link(draft, self._path)
        draft.unlink()
        return self.read()

    def is_in(self, authorization: str) -> bool:
        words = authorization.split()
        given = words[1] if len(words) == 2 and words[0].lower() == "bearer" else authorization
        return hmac.compare_digest(given.encode(), self.read().encode())

    def ticket(self) -> str:
        """For a URL, which browsers and terminals remember, and so must not hold the token."""
        for unused in self._path.parent.glob(f"{_TICKET_FILE}*"):
            with suppress(FileNotFoundError):
                if _has_expired(unused):
                    unused.unlink()
        ticket = secrets.token_urlsafe(32)
        private_file(self._path.parent, self._file_of(ticket))
        return ticket

    def redeem(self, ticket: str) -> bool:
        """True at most once for a ticket, since only one caller can delete its file."""
        file = self._path.with_name(self._file_of(ticket))
        try:
            is_good = not _has_expired(file)
            file.unlink()
        except FileNotFoundError:
            return False
        return is_good

    def _file_of(self, ticket: str) -> str:
        """The name depends on the token, so revoking that revokes its tickets."""
        return _TICKET_FILE + hmac.digest(self.read().encode(), ticket.encode(), "sha256").hex()


def _has_expired(file: Path) -> bool:
    return file.stat().st_mtime + _TICKET_SECONDS < time.time()
