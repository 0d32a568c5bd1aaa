"""Webhooks, whose senders have no token. A signature makes one act as a service account."""

import hmac
import logging
from collections.abc import Mapping

from tiphys.base.errors import Forbidden, NotFound
from tiphys.server import limits
from tiphys.server.auth.identity import Identity
from tiphys.server.http.routing import Call
from tiphys.server.sites.site import Caller
from tiphys.spec.problems import InvalidInput
from tiphys.spec.types.kinds import Secret
from tiphys.spec.yaml.reading import parse_yaml

log = logging.getLogger(__name__)

CLIENTS = "argo-workflows-webhook-clients"
_PROOFS = ("X-Hub-Signature-256", "X-Hub-Signature", "X-Gitlab-Token", "X-Hook-UUID")


async def webhook_caller(call: Call) -> Caller:
    """The account of the first client whose secret fits, or else whoever the gate sees."""
    headers, namespace = call.request.headers, call.namespace
    if any(proof in headers for proof in _PROOFS):
        body = await call.content(limits.EVENT_BYTES)
        for account, (kind, secret) in (await _clients(call)).items():
            if _is_signed(kind, secret, headers, body):
                identity = Identity.of_kubernetes_user(
                    f"system:serviceaccount:{namespace}:{account}", ()
                )
                return await call.site.caller_as_account(namespace, account, identity)
    return await call.gate.caller_of(call.request, namespace)


async def _clients(call: Call) -> dict[str, tuple[str, bytes]]:
    try:
        stored = await call.site.store.get(Secret, call.namespace, CLIENTS)
    except NotFound:
        return {}
    except Forbidden as error:
        log.warning("Cannot check a webhook: %s", error)
        return {}
    clients = {}
    for account, text in stored.data.items():
        try:
            entry = parse_yaml(text.decode(errors="replace"), CLIENTS)
        except InvalidInput:
            entry = None
        if isinstance(entry, dict) and entry.get("type") and entry.get("secret"):
            clients[account] = (str(entry["type"]), str(entry["secret"]).encode())
        else:
            log.warning("%s/%s: %r needs a type and a secret", call.namespace, CLIENTS, account)
    return clients


def _is_signed(kind: str, secret: bytes, headers: Mapping[str, str], body: bytes) -> bool:
    def has(header: str, wanted: bytes) -> bool:
        return hmac.compare_digest(headers.get(header, "").encode(errors="replace"), wanted)

    def has_digest(header: str, algorithm: str) -> bool:
        return has(header, f"{algorithm}={hmac.digest(secret, body, algorithm).hex()}".encode())

    match kind:
        case "github" if "X-Hub-Signature-256" in headers:
            return has_digest("X-Hub-Signature-256", "sha256")
        case "github":
            return has_digest("X-Hub-Signature", "sha1")
        case "bitbucketserver":
            return has_digest("X-Hub-Signature", "sha256")
        case "gitlab":
            return has("X-Gitlab-Token", secret)
        case "bitbucket":
            return has("X-Hook-UUID", secret)
    log.warning("%r is not github, gitlab, bitbucket or bitbucketserver, in %s", kind, CLIENTS)
    return False
