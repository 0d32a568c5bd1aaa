"""Talking to an OpenID Connect provider: the authorization code flow, with PKCE and a nonce."""

import base64
import hashlib
import ssl
from typing import Any
from urllib.parse import quote

import aiohttp
from joserfc import jwt
from joserfc.errors import JoseError
from msgspec import field
from yarl import URL

from tiphys.base.errors import PortError, Unavailable
from tiphys.base.tls import verifying_context
from tiphys.server.auth.id_token import signed_claims
from tiphys.server.http.errors import Unauthenticated
from tiphys.spec.types.base import Frozen, KeySelector

_CLOCK_SKEW_SECONDS = 60
_TIMEOUT = aiohttp.ClientTimeout(total=30)


class RbacSettings(Frozen, frozen=True):
    enabled: bool = False


class SsoSettings(Frozen, frozen=True):
    """The `sso` section of the ConfigMap."""

    issuer: str = ""
    issuer_alias: str = ""
    client_id: KeySelector = KeySelector()
    client_secret: KeySelector = KeySelector()
    redirect_url: str = ""
    rbac: RbacSettings = RbacSettings()
    scopes: list[str] = []
    session_expiry: str = ""
    custom_group_claim_name: str = ""
    user_info_path: str = ""
    insecure_skip_verify: bool = False
    filter_groups_regex: list[str] = []
    root_ca: str = field(default="", name="rootCA")


class Attempt(Frozen, frozen=True):
    """One login that is under way. The browser keeps it, sealed, in a cookie."""

    state: str
    nonce: str
    verifier: str
    callback: str
    destination: str


class Provider:
    """Logins are rare, so each reads the provider's endpoints and keys afresh."""

    def __init__(self, settings: SsoSettings, client_id: str, client_secret: str) -> None:
        self._settings = settings
        self._client_id = client_id
        self._client_secret = client_secret

    async def login_url(self, attempt: Attempt) -> str:
        challenge = base64.urlsafe_b64encode(hashlib.sha256(attempt.verifier.encode()).digest())
        query = {
            "response_type": "code",
            "client_id": self._client_id,
            "redirect_uri": attempt.callback,
            "scope": " ".join(dict.fromkeys(["openid", *self._settings.scopes])),
            "state": attempt.state,
            "nonce": attempt.nonce,
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        return str(URL((await self._discover())["authorization_endpoint"]).update_query(query))

    async def claims_for(self, code: str, attempt: Attempt) -> dict[str, Any]:
        """The verified claims of the ID token, with the user's groups under `groups`."""
        settings, endpoints = self._settings, await self._discover()
        tokens = await self._exchange(endpoints, code, attempt)
        keys = await self._fetch("GET", endpoints["jwks_uri"])
        try:
            claims = signed_claims(str(tokens.get("id_token")), keys)
            jwt.JWTClaimsRegistry(
                leeway=_CLOCK_SKEW_SECONDS,
                iss={"essential": True, "value": settings.issuer_alias or settings.issuer},
                aud={"essential": True, "value": self._client_id},
                nonce={"essential": True, "value": attempt.nonce},
                sub={"essential": True},
                exp={"essential": True},
            ).validate(claims)
        except (JoseError, ValueError, KeyError) as error:
            raise Unauthenticated(f"the provider's ID token is not valid: {error}") from None
        groups = claims.get(settings.custom_group_claim_name or "groups")
        if settings.user_info_path:  # As in Argo, it overrides customGroupClaimName.
            bearer = {"Authorization": f"Bearer {tokens.get('access_token')}"}
            url = settings.issuer.rstrip("/") + "/" + settings.user_info_path.lstrip("/")
            groups = (await self._fetch("GET", url, headers=bearer)).get("groups")
        listed = groups if isinstance(groups, list) else [groups] if groups else []
        return claims | {"groups": list(map(str, listed))}

    async def _exchange(
        self, endpoints: dict[str, Any], code: str, attempt: Attempt
    ) -> dict[str, Any]:
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": attempt.callback,
            "code_verifier": attempt.verifier,
        }
        headers = {}
        methods = endpoints.get("token_endpoint_auth_methods_supported") or ["client_secret_basic"]
        if "client_secret_basic" in methods:
            pair = f"{quote(self._client_id, safe='')}:{quote(self._client_secret, safe='')}"
            headers["Authorization"] = "Basic " + base64.b64encode(pair.encode()).decode()
            try:
                return await self._fetch(
                    "POST", endpoints["token_endpoint"], data=form, headers=headers
                )
            except Unauthenticated:  # The provider may allow this client only the other way.
                if "client_secret_post" not in methods:
                    raise
        form |= {"client_id": self._client_id, "client_secret": self._client_secret}
        return await self._fetch("POST", endpoints["token_endpoint"], data=form)

    async def _discover(self) -> dict[str, Any]:
        url = self._settings.issuer.rstrip("/") + "/.well-known/openid-configuration"
        endpoints = await self._fetch("GET", url)
        for name in ("authorization_endpoint", "token_endpoint", "jwks_uri"):
            if not isinstance(endpoints.get(name), str):
                raise PortError(f"{url} has no {name}")
        return endpoints

    async def _fetch(self, method: str, url: str, **details: Any) -> dict[str, Any]:
        try:
            async with (
                aiohttp.ClientSession(timeout=_TIMEOUT, trust_env=True) as session,
                session.request(method, url, ssl=self._trust(), **details) as response,
            ):
                answer = await response.json(content_type=None)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise Unavailable(f"no usable answer from the OIDC provider, {url}: {error}") from None
        if not isinstance(answer, dict) or response.status >= 500:
            raise Unavailable(f"the OIDC provider answers {response.status} at {url}")
        if response.status != 200:
            reason = answer.get("error_description") or answer.get("error") or response.status
            raise Unauthenticated(f"the OIDC provider refuses: {reason}")
        return answer

    def _trust(self) -> ssl.SSLContext | bool:
        if self._settings.insecure_skip_verify:
            return False
        context = verifying_context()
        if self._settings.root_ca:
            context.load_verify_locations(cadata=self._settings.root_ca)
        return context
