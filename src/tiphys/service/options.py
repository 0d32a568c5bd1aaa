"""Where a command acts: this machine, a cluster or a server."""

from pathlib import Path

from msgspec import Struct

from tiphys.base.kube_overrides import NO_OVERRIDES, KubeOverrides


class Options(Struct, frozen=True, kw_only=True):
    namespace: str = ""  # Empty if the user chose none.
    home: Path | None = None
    server: str = ""
    token: str = ""
    headers: tuple[str, ...] = ()  # Each is "Name: value".
    insecure_skip_verify: bool = False
    kube: bool = False
    kubeconfig: str = ""
    context: str = ""
    overrides: KubeOverrides = NO_OVERRIDES
    instance_id: str = ""
    verbose: bool = False

    @property
    def is_local(self) -> bool:
        return not (self.server or self.kube)
