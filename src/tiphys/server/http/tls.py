"""The server's certificate: one that it is given, or else one that it signs itself."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from tempfile import NamedTemporaryFile

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tiphys.base.errors import PortError
from tiphys.local.home import private_file

_VALID = timedelta(days=365)
_RENEWED_BEFORE = timedelta(days=30)


def tls_context(pem: bytes) -> ssl.SSLContext:
    """`pem` holds the key and the chain of certificates."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.set_alpn_protocols(["http/1.1", "h2"])
    load_certificate(context, pem)
    return context


def load_certificate(context: ssl.SSLContext, pem: bytes) -> None:
    with NamedTemporaryFile() as file:  # OpenSSL reads a key only from a file.
        file.write(pem)
        file.flush()
        try:
            context.load_cert_chain(file.name, password="")
        except ssl.SSLError as error:
            raise PortError(f"the TLS certificate and key cannot be used: {error}") from None


def self_signed() -> tuple[bytes, bytes]:
    """A key and its certificate, for localhost."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.ORGANIZATION_NAME, "Tiphys")])
    hosts = [
        x509.DNSName("localhost"),
        *(x509.IPAddress(ip_address(a)) for a in ("127.0.0.1", "::1")),
    ]
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + _VALID)
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([x509.OID_SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return secret, certificate.public_bytes(pem)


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
