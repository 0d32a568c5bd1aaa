"""The lab's addresses and folders."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lab.images import Store

KUBELAB = Path(__file__).resolve().with_name("kubelab")
PROJECT = KUBELAB.parents[1]

HOME = Path(os.environ.get("KUBELAB_HOME", "/var/tmp/kubelab")).resolve()
TOOLS = HOME / "tools"

NODE = "kubelab"
NODE_IP = "10.200.0.1"
POD_RANGE = "10.244.0.0/16"
SERVICE_RANGE = "10.96.0.0/16"
API_SERVICE_IP = "10.96.0.1"
API_PORT = 6443
REGISTRY_PORT = 5000


@dataclass(frozen=True)
class Lab:
    """The layout of one lab's folder."""

    root: Path

    @property
    def state(self) -> Path:
        return self.root / "kubelab.json"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def ready(self) -> Path:
        return self.data / "ready"

    @property
    def kubeconfig(self) -> Path:
        return self.data / "admin.kubeconfig"

    @property
    def resolv_conf(self) -> Path:
        return self.data / "resolv.conf"

    @property
    def images(self) -> Store:
        return Store(self.data / "images")


@dataclass(frozen=True)
class Options:
    """What `kubelab up` was asked for."""

    node: bool
    audit: bool
    apiserver_flags: list[str]


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
