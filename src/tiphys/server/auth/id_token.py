"""Checking the signature of an ID token against the keys that its provider publishes."""

from typing import Any

from joserfc import jwk, jws, jwt
from joserfc.errors import JoseError

from tiphys.server import limits

_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]


class _Registry(jws.JWSRegistry):
    max_header_length = limits.HEADER_BYTES  # `x5c` holds a chain of certificates.


def signed_claims(token: str, published: dict[str, Any]) -> dict[str, Any]:
    """Raises JoseError or ValueError. A token that names no key may be signed by any of them."""
    # A header that we do not know is ignored, unless `crit` lists it.
    registry = _Registry(algorithms=_ALGORITHMS, strict_check_header=False)
    named = jws.extract_compact(token.encode(), registry=registry).headers().get("kid")
    fault: Exception = ValueError(f"the provider publishes no key {named or ''}".strip())
    for key in published.get("keys") or ():
        if not named or key.get("kid") == named:
            try:
                return jwt.decode(token, jwk.import_key(key), registry=registry).claims
            except (JoseError, ValueError, KeyError) as error:  # It may be for another algorithm.
                fault = error
    raise fault
