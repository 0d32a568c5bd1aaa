"""From Argo's `postgresql` settings to the arguments of a libpq connection."""

import os
import ssl
from typing import Any

from tiphys.sql.settings import PostgresServer


def arguments(server: PostgresServer, silence_seconds: int) -> dict[str, Any]:
    without_ssl = "prefer" if server.uses_token else "disable"  # As in Argo.
    mode = (server.ssl_mode or "prefer") if server.ssl else without_ssl
    return {
        "sslmode": mode,
        # Only when asked to verify: given roots, libpq verifies under `require` too.
        **(_system_roots() if mode in ("verify-ca", "verify-full") else {}),
        "application_name": "tiphys",
        "client_encoding": "utf8",
        "keepalives_idle": silence_seconds // 2,
        "tcp_user_timeout": silence_seconds * 1000,
        # Prepared statements fail behind PgBouncer, and their plans ignore how rare a label is.
        "prepare_threshold": None,
    }


def _system_roots() -> dict[str, str]:
    """Go's driver trusts the system's authorities unless the user has others. libpq does not."""
    own = os.environ.get("PGSSLROOTCERT") or os.path.exists(
        os.path.expanduser("~/.postgresql/root.crt")
    )
    # Not `sslrootcert=system`, which refuses verify-ca and looks where the wheel was built.
    bundle = ssl.get_default_verify_paths().cafile
    return {"sslrootcert": bundle} if bundle and not own else {}
