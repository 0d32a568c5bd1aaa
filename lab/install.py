"""Installing the programs of the cluster, and building the stand-in images."""

import hashlib
import shutil
import subprocess
from pathlib import Path

from lab.errors import LabError
from lab.images import Store
from lab.layout import HOME, TOOLS, locked
from lab.stand_ins import PYTHON_PACKAGES, build_stand_ins

RECIPE = [Path(__file__).with_name(name) for name in ("images.py", "stand_ins.py")]
DEBIAN_PACKAGES = [
    "busybox-static", "catatonit", "containerd", "containernetworking-plugins", "etcd-server",
    "iproute2", "nftables", "openssl", "runc", *PYTHON_PACKAGES,
]  # fmt: skip
CONDA_PACKAGES = [
    "kubernetes-server=1.34", "kubernetes-node=1.34", "kubernetes-client=1.34", "coredns",
]  # fmt: skip


def stand_ins() -> Store:
    """The cached stand-in images; editing their recipe selects a new cache."""
    recipe = hashlib.sha256(b"".join(path.read_bytes() for path in RECIPE)).hexdigest()
    return Store(HOME / f"images-{recipe[:12]}")


def install() -> None:
    HOME.mkdir(parents=True, exist_ok=True)
    with locked(HOME):
        query = ["dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\n"]
        present = subprocess.run([*query, *DEBIAN_PACKAGES], capture_output=True, text=True).stdout
        if missing := [p for p in DEBIAN_PACKAGES if f"{p} installed" not in present.splitlines()]:
            apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-oDPkg::Lock::Timeout=300"]
            subprocess.run([*apt, "update"], check=True)
            subprocess.run([*apt, "install", "-y", "--no-install-recommends", *missing], check=True)

        stamp, wanted = TOOLS / "kubelab-packages", " ".join(CONDA_PACKAGES)
        if not stamp.exists() or stamp.read_text() != wanted:
            if shutil.which("micromamba") is None:
                raise LabError("micromamba must be on PATH")
            create = ["micromamba", "create", "-y", "-q", "-p", str(TOOLS), "-c", "conda-forge"]
            subprocess.run([*create, *CONDA_PACKAGES], check=True)
            stamp.write_text(wanted)

        if not stand_ins().root.exists():
            for old in HOME.glob("images-*"):
                shutil.rmtree(old)
            draft = Store(HOME / "images-draft")
            build_stand_ins(draft)
            draft.root.rename(stand_ins().root)
