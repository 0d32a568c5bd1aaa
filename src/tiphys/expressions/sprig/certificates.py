"""Sprig's private keys and X.509 certificates."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import dsa, ec, ed25519, rsa

from tiphys.base.certificates import issue, key_as_pem
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.functions import Function
from tiphys.expressions.host import current_nanoseconds
from tiphys.expressions.language.operators import as_string
from tiphys.expressions.limits import MAX_STEPS, spend
from tiphys.expressions.text import from_base64, from_bytes, to_bytes
from tiphys.expressions.values import GoObject

# Finding or checking primes is slow, so one expression may handle only a few keys.
_STEPS_PER_KEY = MAX_STEPS // 12
_MAX_KEY_LENGTH = 16_384
_GENERATORS: dict[str, Callable[[], Any]] = {
    "rsa": lambda: rsa.generate_private_key(65537, 4096),
    "dsa": lambda: dsa.generate_private_key(2048),
    "ecdsa": lambda: ec.generate_private_key(ec.SECP256R1()),
    "ed25519": ed25519.Ed25519PrivateKey.generate,
}


class Certificate(GoObject):
    go_type = "sprig.certificate"

    def __init__(self, certificate: str, key: str) -> None:
        self.certificate = certificate
        self.key = key

    def __str__(self) -> str:
        return f"{{{self.certificate} {self.key}}}"

    def json_value(self) -> dict[str, str]:
        return {"Cert": self.certificate, "Key": self.key}

    def member(self, name: str) -> Any:
        return self.json_value().get(name)


def _read_key(text: str) -> Any:
    spend(_STEPS_PER_KEY)
    try:
        return serialization.load_pem_private_key(to_bytes(text)[:_MAX_KEY_LENGTH], None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ExpressionError("parsing private key: no unencrypted PEM key in input") from None


def _read_certificate(text: str) -> x509.Certificate:
    try:
        return x509.load_pem_x509_certificate(to_bytes(text))
    except (ValueError, x509.InvalidVersion):
        raise ExpressionError("unable to decode certificate") from None


def _generate_key(kind: str) -> str:
    if (generate := _GENERATORS.get(kind or "rsa")) is None:
        return f"Unknown type {kind}"
    spend(_STEPS_PER_KEY * 3)
    return key_as_pem(generate()).decode()


def _from_parts(certificate: str, key: str) -> Certificate:
    result = Certificate(from_bytes(from_base64(certificate)), from_bytes(from_base64(key)))
    _read_certificate(result.certificate)
    _read_key(result.key)
    return result


def _issue(
    name: str,
    addresses: Sequence[Any],
    hosts: Sequence[Any],
    days: int,
    signer: Certificate | None = None,
    key_text: str | None = None,
    *,
    is_authority: bool = False,
) -> Certificate:
    spend(_STEPS_PER_KEY)
    key = rsa.generate_private_key(65537, 2048) if key_text is None else _read_key(key_text)
    authority = (_read_certificate(signer.certificate), _read_key(signer.key)) if signer else None
    now = datetime.fromtimestamp(current_nanoseconds() / 1e9, UTC)
    try:
        certificate = issue(
            key,
            name,
            [as_string(host) for host in hosts],
            [as_string(address) for address in addresses],
            (now, now + timedelta(days=days)),
            signer=authority,
            is_authority=is_authority,
        )
    except (ValueError, TypeError, OverflowError) as error:
        raise ExpressionError(f"error creating certificate: {error}") from None
    return Certificate(certificate.decode(), key_as_pem(key).decode())


def _authority(name: str, days: int, key: str | None = None) -> Certificate:
    return _issue(name, [], [], days, None, key, is_authority=True)


def _self_signed(name: str, ips: Any, hosts: Any, days: int, key: str | None = None) -> Certificate:
    return _issue(name, ips, hosts, days, None, key)


FUNCTIONS = {
    "genPrivateKey": Function("string", _generate_key),
    "buildCustomCert": Function("string string", _from_parts),
    "genCA": Function("string int", _authority),
    "genCAWithKey": Function("string int string", _authority),
    "genSelfSignedCert": Function("string list-or-nil list-or-nil int", _self_signed),
    "genSelfSignedCertWithKey": Function("string list-or-nil list-or-nil int string", _self_signed),
    "genSignedCert": Function("string list-or-nil list-or-nil int sprig.certificate", _issue),
    "genSignedCertWithKey": Function(
        "string list-or-nil list-or-nil int sprig.certificate string", _issue
    ),
}
