"""Single sign-on: who a user is, and the service account that their claims map to."""

import logging
from typing import Any

from msgspec import structs

from tiphys.base.errors import Forbidden, PortError
from tiphys.expressions.durations import parse_duration
from tiphys.expressions.errors import ExpressionError
from tiphys.expressions.expr import compile_expression
from tiphys.expressions.regex import is_match
from tiphys.server.auth.identity import Identity
from tiphys.server.auth.oidc import Attempt, Provider, SsoSettings
from tiphys.server.settings import ServerSettings
from tiphys.server.sites.site import Caller, Site
from tiphys.spec.keys import ARGO
from tiphys.spec.problems import InvalidInput
from tiphys.spec.types.base import KeySelector
from tiphys.spec.types.kinds import Secret
from tiphys.spec.yaml.decoding import decode

log = logging.getLogger(__name__)

_RULE, _PRECEDENCE = ARGO + "rbac-rule", ARGO + "rbac-rule-precedence"
_USUAL_SESSION_SECONDS = 10 * 3600


def read_sso_settings(section: dict[str, Any] | None) -> SsoSettings:
    """Raises InvalidInput."""
    try:
        settings = decode(section or {}, SsoSettings)
        for pattern in settings.filter_groups_regex:
            is_match(pattern, "")
        parse_duration(settings.session_expiry or "0s")
    except (InvalidInput, ExpressionError) as error:
        raise InvalidInput(f"sso: {error}") from None
    if not (settings.issuer and settings.client_id.key and settings.client_secret.key):
        raise InvalidInput(
            "--auth-mode sso needs sso.issuer, sso.clientId and sso.clientSecret in the ConfigMap"
        )
    return settings


class SingleSignOn:
    def __init__(self, site: Site, settings: ServerSettings) -> None:
        self._site = site
        self._delegates = settings.sso_delegates and not site.managed_namespace

    async def settings(self) -> SsoSettings:
        return read_sso_settings((await self._site.config()).sso)

    async def provider(self) -> Provider:
        settings = await self.settings()
        client_id = await self._secret(settings.client_id)
        return Provider(settings, client_id, await self._secret(settings.client_secret))

    async def log_in(self, code: str, attempt: Attempt) -> tuple[Identity, int]:
        """The user, and for how many seconds their session is good."""
        settings = await self.settings()
        claims = await (await self.provider()).claims_for(code, attempt)
        patterns = settings.filter_groups_regex
        identity = Identity(
            issuer=claims["iss"],
            subject=str(claims["sub"]),
            groups=tuple(
                group
                for group in claims["groups"]
                if not patterns or any(is_match(pattern, group) for pattern in patterns)
            ),
            email=str(claims.get("email") or ""),
            email_verified=claims.get("email_verified") in (True, "true"),
            name=str(claims.get("name") or ""),
            preferred_username=str(claims.get("preferred_username") or ""),
        )
        seconds = int(parse_duration(settings.session_expiry or "0s")) or _USUAL_SESSION_SECONDS
        log.info("%r has logged in", identity.email or identity.subject)
        return identity, seconds

    async def caller_as(self, identity: Identity, namespace: str) -> Caller:
        if not (await self.settings()).rbac.enabled:
            return await self._site.caller_as_server(identity)
        places = [self._site.namespace, *([namespace] if self._delegates and namespace else [])]
        accounts = [
            (_precedence(annotations), place, name)
            for place in dict.fromkeys(places)
            for name, annotations in (await self._site.account_annotations(place)).items()
            if _RULE in annotations and _fits(annotations[_RULE], identity, f"{place}/{name}")
        ]
        if not accounts:
            raise Forbidden(f"not allowed: no service account's {_RULE} matches this user")
        _, place, name = max(accounts, key=lambda account: account[0])
        identity = structs.replace(
            identity, service_account_name=name, service_account_namespace=place
        )
        return await self._site.caller_as_account(place, name, identity)

    async def _secret(self, selector: KeySelector) -> str:
        secret = await self._site.store.get(Secret, self._site.namespace, selector.name)
        if not secret.data.get(selector.key):
            raise PortError(f"the Secret {selector.name!r} has no key {selector.key!r}")
        return secret.data[selector.key].decode(errors="replace").strip()


def _fits(rule: str, identity: Identity, account: str) -> bool:
    claims = {
        "iss": identity.issuer,
        "sub": identity.subject,
        "groups": list(identity.groups),
        "email": identity.email,
        "email_verified": identity.email_verified,
        "name": identity.name,
        "preferred_username": identity.preferred_username,
    }
    try:
        return compile_expression(rule).evaluate(claims) is True
    except ExpressionError as error:
        # Passing it over could give the user another account than was meant.
        log.error("The %s of %s cannot be evaluated: %s", _RULE, account, error)
        raise Forbidden(f"not allowed: the {_RULE} of {account} is faulty") from None


def _precedence(annotations: dict[str, str]) -> int:
    try:
        return int(annotations.get(_PRECEDENCE, ""))
    except ValueError:
        return 0
