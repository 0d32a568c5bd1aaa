"""Who a caller is, and the labels that record it."""

import re
from typing import Self

from msgspec import Struct

from tiphys.spec.keys import ARGO
from tiphys.spec.types.base import ObjectMeta

_SERVICE_ACCOUNT = "system:serviceaccount:"


class Identity(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """It is also the answer of `/api/v1/userinfo`."""

    issuer: str = ""
    subject: str = ""
    groups: tuple[str, ...] = ()
    email: str = ""
    email_verified: bool = False
    name: str = ""
    preferred_username: str = ""
    service_account_name: str = ""
    service_account_namespace: str = ""

    @classmethod
    def of_kubernetes_user(cls, username: str, groups: tuple[str, ...]) -> Self:
        namespace = name = ""
        if username.startswith(_SERVICE_ACCOUNT):
            namespace, _, name = username.removeprefix(_SERVICE_ACCOUNT).partition(":")
        return cls(
            subject=username,
            groups=groups,
            service_account_name=name,
            service_account_namespace=namespace,
        )

    def describe(self) -> str:
        """As Argo names a user in a message, which is how Go prints a map. Empty if unknown."""
        known = {
            "Email": self.email,
            "PreferredUsername": self.preferred_username,
            "User": self.subject,
        }
        text = " ".join(f"{key}:{value}" for key, value in known.items() if value)
        return text and f"map[{text}]"

    def sign(self, metadata: ObjectMeta, action: str = "") -> None:
        """Label an object with its creator or, given an action, with who last acted on it."""
        role = ARGO + ("actor" if action else "creator")
        labels = {
            role: self.subject,
            f"{role}-email": self.email.replace("@", ".at.", 1),
            f"{role}-preferred-username": self.preferred_username,
            f"{ARGO}action": action,
        }
        for key, text in labels.items():
            if value := re.sub(r"[^-_.A-Za-z0-9]", "-", text)[-63:].strip("-_."):
                metadata.labels[key] = value
            else:
                metadata.labels.pop(key, None)
