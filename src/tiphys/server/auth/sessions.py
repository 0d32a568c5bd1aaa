"""Sessions: what a login gives a browser in place of its credentials, until it logs out.

A session is encrypted, and only its holder keeps it. The server keeps one Secret, with the key and
the record of sessions that have ended. So replicas share both, both outlive a restart, and the
record cannot be lost without the key.
"""

import asyncio
import hmac
import math
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Any, TypeVar

import msgspec
from joserfc import jwe
from joserfc.errors import JoseError
from joserfc.jwk import OctKey
from msgspec import Struct

from tiphys.base.errors import AlreadyExists, Forbidden, NotFound, PortError
from tiphys.server.auth.ended_sessions import Ended, Span, has_ended, with_end
from tiphys.server.auth.identity import Identity
from tiphys.server.http.errors import Unauthenticated
from tiphys.server.sites.site import Site
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import Secret

T = TypeVar("T")

SESSION_PREFIX = "Bearer v2:"  # Argo's, which its CLI sends on as it is.
SECRET = "tiphys-sso"
# A replica goes by what it read this long ago, so a logout waits this long before it answers.
FRESH_SECONDS = 1
_KEY, _ENDED = "session-key.v1", "ended-sessions.v1"
_SEAL = {"alg": "dir", "enc": "A256GCM", "zip": "DEF"}
_NOT_OURS = "token not valid: log in again"


class TokenLogin(Struct, frozen=True, array_like=True):
    """The token is checked at each request, so a session never outlives it."""

    subject: str
    authorization: str


class Session(Struct, frozen=True):
    login: Identity | TokenLogin  # An identity is one that the OIDC provider gave.
    user: str  # A digest, since a subject may be of any length.
    span: Span
    key: bytes  # That it was sealed with.


class _Sealed(Struct, array_like=True):
    kind: str
    expiry: float
    value: Any
    began: int = 0


class _Shared(Struct, frozen=True):
    key: bytes
    ended: Ended


class Sessions:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._shared = _Shared(b"", {})
        self._reading = asyncio.Lock()
        self._read_at = -math.inf
        self._written_at = 0.0

    async def begin(self, login: Identity | TokenLogin, seconds: float) -> str:
        """The Authorization of a new session."""
        return SESSION_PREFIX + await self.seal(login, seconds)

    async def find(self, authorization: str) -> Session:
        """Raises Unauthenticated unless it is one of ours. It may have ended."""
        key = (await self._current()).key
        sealed = _decrypt(authorization.removeprefix(SESSION_PREFIX), key)
        is_sso = sealed.kind == Identity.__name__
        login = _content(sealed, Identity) if is_sso else _content(sealed, TokenLogin)
        user = sha256(login.subject.encode()).hexdigest()[:16]
        span = Span(sealed.began, sealed.began, math.ceil(sealed.expiry))
        return Session(login, user, span, key)

    async def require_open(self, session: Session) -> None:
        _require_unexpired(session.span.expiry)
        shared = await self._current()
        if shared.key != session.key or has_ended(shared.ended, session.user, session.span):
            raise Unauthenticated("the session has ended: log in again")

    async def end(self, sessions: Sequence[Session]) -> None:
        """Once this returns, no replica takes them."""

        def record(secret: Secret) -> None:
            ended = _ended_in(secret)
            for session in sessions:
                if not has_ended(ended, session.user, session.span):
                    ended = with_end(ended, session.user, session.span, time.time())
            secret.data[_ENDED] = msgspec.json.encode(ended)

        try:
            with suppress(NotFound):  # Their key has gone with it.
                await self._site.store.edit(Secret, self._site.namespace, SECRET, record)
        except Forbidden as error:
            raise self._lacking("update", error) from None
        finally:
            self._written_at = time.monotonic()
        if self._site.is_cluster:
            await asyncio.sleep(FRESH_SECONDS)

    async def cookie_name(self, prefix: str) -> str:
        """A browser sends a host's cookies to all its ports, so each server has its own names."""
        key = (await self._current()).key
        return prefix + hmac.digest(key, self._site.installation.encode(), "sha256").hex()[:12]

    async def seal(self, value: Struct, seconds: float) -> str:
        sealed = _Sealed(type(value).__name__, time.time() + seconds, value, time.time_ns())
        key = OctKey.import_key((await self._current()).key)
        return jwe.encrypt_compact(dict(_SEAL), msgspec.json.encode(sealed), key)

    async def unseal(self, text: str, kind: type[T]) -> T:
        return _content(_decrypt(text, (await self._current()).key), kind)

    async def _current(self) -> _Shared:
        since = max(time.monotonic() - FRESH_SECONDS, self._written_at)
        if self._read_at < since:
            async with self._reading:
                if self._read_at < since:
                    began, secret = time.monotonic(), await self._read_secret()
                    if not (key := secret.data.get(_KEY, b"").strip()):
                        raise PortError(f"the Secret {SECRET!r} has no key {_KEY!r}")
                    self._shared, self._read_at = _Shared(key, _ended_in(secret)), began
        return self._shared

    async def _read_secret(self) -> Secret:
        store, namespace = self._site.store, self._site.namespace
        try:
            with suppress(NotFound):
                return await store.get(Secret, namespace, SECRET)
            metadata = ObjectMeta(name=SECRET, namespace=namespace)
            fresh = Secret(metadata=metadata, data={_KEY: os.urandom(16).hex().encode()})
            with suppress(AlreadyExists):
                return await store.create(fresh)
            return await store.get(Secret, namespace, SECRET)
        except Forbidden as error:
            raise self._lacking("get and create", error) from None

    def _lacking(self, verbs: str, error: Forbidden) -> Forbidden:
        what = f"the Secret {self._site.namespace}/{SECRET}"
        return Forbidden(f"the server's own account must be allowed to {verbs} {what}: {error}")


def _decrypt(text: str, key: bytes) -> _Sealed:
    try:
        opened = jwe.decrypt_compact(text, OctKey.import_key(key), list(_SEAL.values()))
        return msgspec.json.decode(opened.plaintext or b"", type=_Sealed)
    except (JoseError, ValueError, TypeError, KeyError, AssertionError, msgspec.DecodeError):
        raise Unauthenticated(_NOT_OURS) from None


def _content(sealed: _Sealed, kind: type[T]) -> T:
    if sealed.kind != kind.__name__:
        raise Unauthenticated(_NOT_OURS)
    _require_unexpired(sealed.expiry)
    return msgspec.convert(sealed.value, kind)


def _require_unexpired(expiry: float) -> None:
    if expiry < time.time():
        raise Unauthenticated("the session has expired: log in again")


def _ended_in(secret: Secret) -> Ended:
    try:
        return msgspec.json.decode(secret.data.get(_ENDED, b"{}"), type=Ended)
    except msgspec.DecodeError as error:
        raise PortError(f"{_ENDED} in the Secret {SECRET!r} is malformed: {error}") from None
