import pytest
from joserfc import jws
from joserfc.errors import JoseError
from joserfc.jwk import ECKey
from joserfc.registry import HeaderParameter

from tiphys.server.auth.id_token import signed_claims

KEYS = {name: ECKey.generate_key() for name in ("old", "new", "unpublished")}
PUBLISHED = {
    "keys": [
        {"kty": "unknown"},
        *(KEYS[name].as_dict(private=False, kid=name) for name in ("old", "new")),
    ]
}


def token(signer, **header):
    known = {"private": HeaderParameter("", "str")}
    registry = jws.JWSRegistry(known, ["ES256"])
    return jws.serialize_compact(
        {"alg": "ES256"} | header, '{"sub":"a"}', KEYS[signer], registry=registry
    )


@pytest.mark.parametrize(
    "header", [{"kid": "new"}, {}, {"kid": "new", "private": "x"}, {"x5c": ["A" * 2000]}]
)
def test_a_token_that_a_published_key_signed_is_taken(header):
    assert signed_claims(token("new", **header), PUBLISHED) == {"sub": "a"}


@pytest.mark.parametrize(
    "text",
    [
        token("unpublished"),
        token("unpublished", kid="unpublished"),
        token("new", kid="old"),
        token("new", private="x", crit=["private"]),
        "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhIn0.",
        "None",
    ],
    ids=["other key", "unknown kid", "wrong kid", "critical header", "unsigned", "absent"],
)
def test_any_other_is_refused(text):
    with pytest.raises((JoseError, ValueError)):
        signed_claims(text, PUBLISHED)
