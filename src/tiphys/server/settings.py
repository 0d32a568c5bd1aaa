"""What the flags of `tiphys server` say."""

from ipaddress import ip_address

from msgspec import Struct

from tiphys.server import limits


class ServerSettings(Struct, frozen=True, kw_only=True):
    address: str = "127.0.0.1"
    port: int = 2746
    secure: bool | None = None  # None takes both HTTP and HTTPS.
    hsts: bool = True
    base_href: str = "/"  # It starts and ends with a slash.
    auth_modes: frozenset[str] = frozenset({"client"})
    allowed_hosts: tuple[str, ...] = ()  # "*" is any.
    allowed_origin: str = ""
    frame_options: str = "DENY"
    link_protocols: tuple[str, ...] = ("http", "https")
    rate_limit: int = 1000  # Requests a second from one address. 0 for no limit.
    upload_bytes: int = limits.UPLOAD_BYTES
    grpc_list_bytes: int = limits.GRPC_LIST_BYTES
    serves_artifacts: bool = True
    address_headers: tuple[str, ...] = ()  # Those in which a proxy gives the client's address.
    unlisted_labels: str = ""  # A pattern of the keys whose values in the archive are not listed.
    guards_metrics: bool = True  # Whether /metrics needs a login.
    artifact_policy: str = ""  # In place of our Content-Security-Policy for artifacts.
    sso_delegates: bool = False  # A request's own namespace may hold its service account.


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
