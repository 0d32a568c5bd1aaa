"""What every struct shares, and the few Kubernetes types that Tiphys itself looks into."""

from typing import Any, TypeAlias

import msgspec

API_VERSION = "argoproj.io/v1alpha1"

# A Kubernetes type (a container, a volume, an affinity) in its JSON form. These pass through to the
# pod, so a field that a newer Kubernetes adds is not lost on the way.
KubeObject: TypeAlias = dict[str, Any]
IntOrString: TypeAlias = int | str
# RFC 3339 in UTC with whole seconds, as Kubernetes writes it. See `tiphys.spec.times`.
Timestamp: TypeAlias = str


class Frozen(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """What a user wrote. It is shared between runs, so change a copy with `structs.replace`.

    A field whose `default_factory` is `str`, `bool` or `written_list` is written even when it is
    empty. Argo's full CRDs require such fields, and a user may have left them empty.
    """


def written_list() -> list[Any]:
    """msgspec leaves out an empty list whose factory is `list` itself."""
    return []


class Mutable(msgspec.Struct, rename="camel", omit_defaults=True):
    """What Tiphys records as a run goes on."""


class Empty(Frozen, frozen=True):
    """A marker such as `none: {}`, whose presence is its meaning."""


class KeySelector(Frozen, frozen=True):
    """One key of a ConfigMap or a Secret."""

    name: str = ""
    key: str = ""
    optional: bool = False


class NameReference(Frozen, frozen=True):
    name: str = ""


class Metadata(Frozen, frozen=True):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class ObjectMeta(Mutable):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: Timestamp | None = None
    deletion_timestamp: Timestamp | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: list[str] = []
    owner_references: list[KubeObject] = []
