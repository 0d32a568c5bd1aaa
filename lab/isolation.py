"""The Linux namespaces and cgroups that keep the lab apart from its machine."""

import ctypes
import hashlib
import os
import socket
from dataclasses import dataclass
from pathlib import Path

from lab.api import Json
from lab.errors import LabError, run
from lab.layout import NODE, NODE_IP, SERVICE_RANGE, Lab

# The CLONE_NEW* flags of unshare(2) and setns(2).
MOUNT, CGROUP, UTS, IPC, PID, NET = 1 << 17, 1 << 25, 1 << 26, 1 << 27, 1 << 29, 1 << 30

# Inside the lab these are empty memory file systems, so hard-coded paths stay off the host.
PRIVATE_FOLDERS = ("/run", "/var/lib", "/var/log")

# kubelet writes these machine-wide settings unless it reads exactly these values.
KUBELET_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}


def libc(function: str, *arguments: int) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise LabError(f"{function}: {os.strerror(ctypes.get_errno())}")


@dataclass(frozen=True)
class Hierarchy:
    """A mounted cgroup hierarchy, and the calling process's cgroup within it."""

    mount: Path
    kind: str
    controllers: str
    own: Path


def hierarchies() -> list[Hierarchy]:
    member_of = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    found = []
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        fields = line.split()
        root, mount, kind, flags = fields[3], Path(fields[4]), fields[-3], fields[-1].split(",")
        if kind not in ("cgroup", "cgroup2") or not mount.is_relative_to("/sys/fs/cgroup"):
            continue
        for _, controllers, path in member_of:
            if controllers.split(",")[0] in (flags if kind == "cgroup" else [""]):
                found.append(
                    Hierarchy(mount, kind, controllers, mount / Path(path).relative_to(root))
                )
    return found


def plan_cgroups(lab: Lab) -> list[Json]:
    """One cgroup in each hierarchy, beneath the one that the caller is in."""
    found = hierarchies()
    if not any("memory" in item.controllers for item in found):
        raise LabError("the node needs cgroup v1; --no-node works without it")
    name = f"kubelab-{hashlib.sha256(bytes(lab.root)).hexdigest()[:8]}-{os.getpid()}"
    return [
        {
            "mount": str(h.mount),
            "kind": h.kind,
            "controllers": h.controllers,
            "path": str(h.own / name),
        }
        for h in found
    ]


def isolate_mounts(lab: Lab, cgroups: list[Json]) -> None:
    run("mount", "--make-rprivate", "/")
    run("mount", "-t", "proc", "proc", "/proc")
    for folder in PRIVATE_FOLDERS:
        run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", folder)
    run("mount", "--bind", lab.resolv_conf, "/etc/resolv.conf")

    # Only the network settings, which belong to the lab's own namespace, stay writable.
    run("mount", "--bind", "-o", "ro", "/proc/sys", "/proc/sys")
    run("mount", "--bind", "/proc/sys/net", "/proc/sys/net")
    run("mount", "-o", "remount,bind,rw", "/proc/sys/net")
    for name, value in KUBELET_SYSCTLS.items():
        shadow = Path("/run", name.replace("/", "."))
        shadow.write_text(f"{value}\n")
        run("mount", "--bind", shadow, f"/proc/sys/{name}")

    # Mounted afresh in a cgroup namespace, each hierarchy shows only the lab's subtree.
    run("umount", "--lazy", "/sys")
    run("mount", "-t", "sysfs", "-o", "ro", "sysfs", "/sys")
    run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/sys/fs/cgroup")
    for cgroup in cgroups:
        Path(cgroup["mount"]).mkdir()
        flags = cgroup["controllers"] or "rw"
        run("mount", "-t", cgroup["kind"], "-o", flags, cgroup["kind"], cgroup["mount"])

    # These mounts left the host's peer groups above, so this shares them only within the lab.
    run("mount", "--make-rshared", "/")


def create_network() -> None:
    socket.sethostname(NODE)
    run("ip", "link", "set", "lo", "up")
    run(
        "ip", "link", "add", "node0", "up", "type", "bridge"
    )  # No ports: it only holds the address.
    run("ip", "address", "add", f"{NODE_IP}/32", "dev", "node0")
    run("ip", "route", "add", SERVICE_RANGE, "dev", "node0")
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
