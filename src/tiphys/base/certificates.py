"""X.509 certificates, for a server that was given none and for Sprig's functions."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

_PURPOSES = [x509.OID_SERVER_AUTH, x509.OID_CLIENT_AUTH]


def self_signed(days: int = 365) -> tuple[bytes, bytes]:
    """A key and its certificate, for localhost."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    valid = (now - timedelta(days=1), now + timedelta(days=days))
    return key_as_pem(key), issue(key, "Tiphys", ["localhost"], ["127.0.0.1", "::1"], valid)


def key_as_pem(key: Any) -> bytes:
    """In the form that Go writes for the key's kind."""
    formats = serialization.PrivateFormat
    is_edwards = isinstance(key, ed25519.Ed25519PrivateKey)
    form = formats.PKCS8 if is_edwards else formats.TraditionalOpenSSL
    pem: bytes = key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())
    return pem


def issue(
    key: Any,
    name: str,
    hosts: Sequence[str],
    addresses: Sequence[str],
    valid: tuple[datetime, datetime],
    *,
    signer: tuple[x509.Certificate, Any] | None = None,
    is_authority: bool = False,
) -> bytes:
    """The key's certificate, as PEM. Without a signer's certificate and key it signs itself."""
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)] if name else [])
    issuer, signing_key = (signer[0].subject, signer[1]) if signer else (subject, key)
    builder = (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(valid[0])
        .not_valid_after(valid[1])
        .add_extension(_key_usage(is_authority), critical=True)
        .add_extension(x509.ExtendedKeyUsage(_PURPOSES), critical=False)
        .add_extension(x509.BasicConstraints(is_authority, None), critical=True)
    )
    names: list[x509.GeneralName] = [x509.DNSName(host) for host in hosts]
    names += [x509.IPAddress(ip_address(address)) for address in addresses]
    if names:
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    if is_authority:
        own = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
        builder = builder.add_extension(own, critical=False)
    if signer:
        parent = x509.AuthorityKeyIdentifier.from_issuer_public_key(signing_key.public_key())
        builder = builder.add_extension(parent, critical=False)
    digest = None if isinstance(signing_key, ed25519.Ed25519PrivateKey) else hashes.SHA256()
    return builder.sign(signing_key, digest).public_bytes(serialization.Encoding.PEM)


def _key_usage(is_authority: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        content_commitment=False,
        key_encipherment=True,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=is_authority,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
