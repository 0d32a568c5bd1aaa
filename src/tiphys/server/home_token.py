"""The token of a home's server, and short-lived links that log a browser in with it."""

import hmac
import os
import secrets
import time
from contextlib import suppress
from pathlib import Path

from tiphys.local.home import private_file

_FILE = "server.v1.token"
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
        return self._signed(str(int(time.time()) + _TICKET_SECONDS))

    def admits(self, ticket: str) -> bool:
        expiry = ticket.partition(".")[0]
        is_ours = hmac.compare_digest(ticket.encode(), self._signed(expiry).encode())
        return is_ours and time.time() < int(expiry)

    def _signed(self, text: str) -> str:
        return f"{text}.{hmac.digest(self.read().encode(), text.encode(), 'sha256').hex()}"
