"""Asking Kubernetes who a caller is, and what it may do."""

import hashlib
from functools import partial
from typing import Any

import msgspec

from tiphys.base.errors import Forbidden, NotFound, Unauthorized
from tiphys.kube.client.apis import Api
from tiphys.kube.client.client import KubeClient
from tiphys.server.answer_cache import AnswerCache
from tiphys.server.auth.identity import Identity
from tiphys.server.http.errors import Unauthenticated

_WHO = Api("authentication.k8s.io/v1", "selfsubjectreviews", namespaced=False)
_MAY = Api("authorization.k8s.io/v1", "selfsubjectaccessreviews", namespaced=False)
_CORE = ("pods", "events", "configmaps", "secrets")  # Every other resource here is Argo's.


class Rights:
    """Those of the holder of an Authorization, or with "", of the server itself."""

    def __init__(self, own: KubeClient, authorization: str, answers: AnswerCache) -> None:
        self.client = own.acting_as(authorization) if authorization else own
        self._key = hashlib.sha256(authorization.encode()).digest()
        self._answers = answers

    async def identity(self) -> Identity:
        """Raises Unauthenticated."""
        return await self._answers.get(self._key, self._ask_who)

    async def require(self, verb: str, resource: str, namespace: str = "", name: str = "") -> None:
        question = (verb, resource, namespace, name)
        await self._answers.get((self._key, question), partial(self._insist, *question))

    async def _ask_who(self) -> Identity:
        try:
            try:
                user = (await self._review(_WHO, "SelfSubjectReview", {}))["userInfo"]
            except NotFound:  # Before Kubernetes 1.28. Any other review proves the token.
                await self._may("get", "workflows", "", "")
                return Identity()
        except Unauthorized:
            raise Unauthenticated("token not valid: the cluster does not accept it") from None
        except Forbidden:  # Only an anonymous caller may not ask.
            raise Unauthenticated("token not valid: send `Bearer <token>`") from None
        return Identity.of_kubernetes_user(user.get("username", ""), tuple(user.get("groups", ())))

    async def _insist(self, verb: str, resource: str, namespace: str, name: str) -> None:
        if not await self._may(verb, resource, namespace, name):
            place = f'namespace "{namespace}"' if namespace else "all namespaces"
            raise Forbidden(
                f"Permission denied, you are not allowed to {verb} {resource} in {place}"
            )

    async def _may(self, verb: str, resource: str, namespace: str, name: str) -> bool:
        plural, _, part = resource.partition("/")
        attributes = {
            "verb": verb,
            "group": "" if plural in _CORE else "argoproj.io",
            "resource": plural,
            "subresource": part,
            "namespace": namespace,
            "name": name,
        }
        question = {"spec": {"resourceAttributes": attributes}}
        return (await self._review(_MAY, "SelfSubjectAccessReview", question)).get(
            "allowed"
        ) is True

    async def _review(self, api: Api, kind: str, fields: dict[str, Any]) -> Any:
        body = {"apiVersion": api.version, "kind": kind, **fields}
        return msgspec.json.decode(await self.client.create(api, "", body))["status"]
