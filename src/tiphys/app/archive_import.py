"""The two databases of `tiphys archive import`: Argo's, and the archive that takes its rows."""

import os
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from tiphys.app.local.machine import MachineBackend
from tiphys.base.errors import BadUsage
from tiphys.operations.requests import Refused
from tiphys.service.backend import Backend
from tiphys.service.service import Service
from tiphys.spec.types.base import KeySelector
from tiphys.sql.archive.archive import Archive
from tiphys.sql.database import Database, connect

_PASSWORD_VARIABLE = "TIPHYS_DATABASE_PASSWORD"
_SCHEMES = {"postgresql": "postgresql", "postgres": "postgresql", "mysql": "mysql"}


async def target_archive(backend: Backend) -> Archive:
    found = None
    if isinstance(backend, MachineBackend):
        found = backend.archive
    elif isinstance(backend, Service):
        found = await backend.find_archive()
    if not isinstance(found, Archive):
        raise Refused(
            "an import writes to the database itself. Run it where that can be reached, with "
            "--kube and TIPHYS_CONTROLLER_CONFIG=NAMESPACE, and with persistence.archive on."
        )
    return found


def connect_to_url(url: str) -> Database:
    try:
        parts = urlsplit(url)
        kind, port, options = _SCHEMES[parts.scheme], parts.port, dict(parse_qsl(parts.query))
    except (KeyError, ValueError):
        # The URL is not repeated, since it may hold a password.
        raise BadUsage("URL must be postgresql://USER@HOST:PORT/DATABASE or mysql://...") from None
    server: dict[str, Any] = {
        "host": parts.hostname,
        "port": port,
        "database": unquote(parts.path.lstrip("/")),
        "userNameSecret": {"key": "user"},
        "passwordSecret": {"key": "password"},
    }
    if kind == "mysql":
        server["options"] = options
    elif options.keys() - {"sslmode"}:
        raise BadUsage("The only option of a PostgreSQL URL is sslmode.")
    else:
        server |= {"ssl": True, "sslMode": options.get("sslmode")}
    login = {
        "user": unquote(parts.username or ""),
        "password": unquote(parts.password or "") or os.environ.get(_PASSWORD_VARIABLE, ""),
    }

    async def secrets(selector: KeySelector) -> bytes:
        return login[selector.key].encode()

    return connect({kind: server}, secrets)
