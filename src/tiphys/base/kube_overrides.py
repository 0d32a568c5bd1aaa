"""kubectl's flags that replace a part of the kubeconfig's context."""

from msgspec import Struct


class KubeOverrides(Struct, frozen=True, kw_only=True):
    cluster: str = ""
    user: str = ""
    as_user: str = ""
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()


NO_OVERRIDES = KubeOverrides()
