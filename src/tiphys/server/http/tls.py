"""The server's certificate: one that it is given, or else one that it signs itself."""

import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509

from tiphys.base.certificates import self_signed
from tiphys.base.errors import PortError
from tiphys.base.tls import load_pem
from tiphys.local.home import private_file

_RENEWED_BEFORE = timedelta(days=30)


def tls_context(pem: bytes) -> ssl.SSLContext:
    """`pem` holds the key and the chain of certificates."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.set_alpn_protocols(["h2", "http/1.1"])
    load_certificate(context, pem)
    return context


def load_certificate(context: ssl.SSLContext, pem: bytes) -> None:
    try:
        load_pem(context, pem)
    except ssl.SSLError as error:
        raise PortError(f"the TLS certificate and key cannot be used: {error}") from None


def home_certificate(home: Path) -> bytes:
    """It is kept, so that a client can trust `server.crt` once and for all."""
    key, certificate = private_file(home, "server.key"), private_file(home, "server.crt")
    try:
        expiry = x509.load_pem_x509_certificate(certificate.read_bytes()).not_valid_after_utc
    except ValueError:
        expiry = datetime.now(UTC)
    if expiry < datetime.now(UTC) + _RENEWED_BEFORE or not key.stat().st_size:
        for path, content in zip((key, certificate), self_signed(), strict=True):
            path.write_bytes(content)
    return key.read_bytes() + certificate.read_bytes()
