"""The one message that Argo 3 and Argo 4 send differently: the `Cache` of a memoized template.

Argo 4 has the ConfigMap's name where Argo 3 has a message that holds the name. Neither can read
the other's, and a client does not say which it is, unless it sends a `Cache` itself.
"""

from enum import Enum, auto
from typing import Any
from weakref import WeakSet

from tiphys.server.http.http2 import Connection, Stream

_OF_PROXIES = (b"forwarded", b"via", b"x-forwarded-for", b"x-forwarded-proto")
# What `argo list` asks for, in both versions, to print a table that shows no template.
_TABLE = (
    "metadata,items.metadata,items.spec,items.status.phase,items.status.message,"
    "items.status.finishedAt,items.status.startedAt,items.status.estimatedDuration,"
    "items.status.progress"
)


class Version(Enum):
    ARGO_3 = auto()
    ARGO_4 = auto()
    EITHER = auto()  # A `Cache` is sent empty.


class ClientVersions:
    def __init__(self) -> None:
        self._of_argo_3 = WeakSet[Connection]()

    def for_reply(self, stream: Stream, request: dict[str, Any], shown: Version) -> Version:
        """`shown` is what the request has shown of its client."""
        if shown is Version.ARGO_3:
            # `argo submit --wait` goes on to watch. But a proxy's connection has many clients.
            if not any(map(stream.header, _OF_PROXIES)):
                self._of_argo_3.add(stream.connection)
            return shown
        if shown is Version.EITHER and stream.connection in self._of_argo_3:
            return Version.ARGO_3
        return Version.EITHER if request.get("fields") == _TABLE else Version.ARGO_4
