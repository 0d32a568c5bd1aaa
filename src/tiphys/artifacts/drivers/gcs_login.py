"""Access tokens for Google Cloud Storage."""

import os
import ssl
import time
from collections.abc import Callable
from typing import NamedTuple

import msgspec
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import RSAKey

from tiphys.artifacts.errors import ArtifactError
from tiphys.base.importing import IMPORTING

_SERVER = "https://storage.googleapis.com"
_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_TOKEN_SECONDS = 3600  # The longest that Google accepts.


class Login(NamedTuple):
    server: str
    token: Callable[[], str]  # One that is valid now.


class _ServiceAccountKey(msgspec.Struct):
    client_email: str
    private_key_id: str
    private_key: str
    # For an emulator.
    gcs_base_url: str = ""
    disable_oauth: bool = False


def key_login(text: str) -> Login:
    """A service account signs its own tokens.

    The key is a workflow author's, and the server reads it too. So it does not go to google-auth,
    where other kinds of key name files to read and programs to run.
    """
    try:
        account = msgspec.json.decode(text, type=_ServiceAccountKey)
        key = None if account.disable_oauth else RSAKey.import_key(account.private_key)
    except (msgspec.DecodeError, ValueError, JoseError) as error:
        raise ArtifactError(
            f"gcs.serviceAccountKeySecret is not a service account's key in JSON: {error}"
        ) from None

    def token() -> str:
        if key is None:
            return ""
        now, email = int(time.time()), account.client_email
        claims = {
            "iss": email,
            "sub": email,
            "scope": _SCOPE,
            "iat": now,
            "exp": now + _TOKEN_SECONDS,
        }
        return jwt.encode({"alg": "RS256", "kid": account.private_key_id}, claims, key)

    return Login(account.gcs_base_url or _server(), token)


def default_login() -> Login:
    """Google's default credentials: a file, workload identity federation or the pod's identity."""
    try:
        with IMPORTING:
            import google.auth
            from google.auth.credentials import with_scopes_if_required
            from google.auth.exceptions import GoogleAuthError
            from google.auth.transport.requests import Request
    except ImportError:
        raise ArtifactError(
            "gcs artifacts without a key need the package 'google-auth': pip install 'tiphys[gcs]'"
        ) from None
    request = Request()
    request.session.verify = ssl.get_default_verify_paths().cafile or True
    try:
        # Given scopes, `default` would also ask Google for the project, which we do not need.
        credentials = with_scopes_if_required(google.auth.default()[0], [_SCOPE])
    except GoogleAuthError as error:
        raise ArtifactError(f"gcs has no serviceAccountKeySecret, and: {error}") from error

    def token() -> str:
        if not credentials.valid:
            try:
                credentials.refresh(request)
            except GoogleAuthError as error:
                raise ArtifactError(f"cannot get a token for GCS: {error}") from error
        return str(credentials.token)

    return Login(_server(), token)


def _server() -> str:
    return os.environ.get("GOOGLE_BASE_URL") or _SERVER
