"""Stand-ins for well-known images, made of this machine's programs since none can be pulled."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from lab.images import Folder, Layer, Link, Store, copy_of

PAUSE = "kubelab/pause:1"
BUSYBOX_NAMES = ["busybox", "busybox:*", "alpine", "alpine:3.23", "alpine:*"]
PYTHON_NAMES = [
    "python", "python:alpine3.23", "python:*", "bash:*", "debian:*", "ubuntu:*",
]  # fmt: skip
PYTHON_PACKAGES = [
    "python3-minimal", "python3.11-minimal", "libpython3.11-minimal", "libpython3.11-stdlib",
    "bash", "coreutils", "findutils", "grep", "gzip", "sed", "tar",
]  # fmt: skip


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def busybox_layer() -> Layer:
    folders = ("bin", "etc", "home", "mnt", "opt", "root", "run", "usr", "usr/bin", "var")
    layer: Layer = {f"/{name}": Folder() for name in folders}
    layer["/tmp"] = layer["/var/tmp"] = Folder(0o1777)
    layer["/var/run"] = Link("../run")
    layer["/etc/passwd"] = b"root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"
    layer["/etc/group"] = b"root:x:0:\nnobody:x:65534:\n"
    layer["/etc/os-release"] = b"ID=kubelab\n"
    for applet in output_of("/bin/busybox", "--list").split():
        layer[f"/bin/{applet}"] = Link("busybox")
    layer["/usr/bin/env"] = Link("/bin/busybox")
    layer["/bin/busybox"] = Path("/bin/busybox").resolve()
    return layer


def python_files() -> Iterator[Path]:
    """The installed files of PYTHON_PACKAGES, with their bytecode and without manuals."""
    for line in output_of("dpkg-query", "--listfiles", *PYTHON_PACKAGES).splitlines():
        path = Path(line)
        if line.startswith(("/bin/", "/usr/bin/", "/usr/lib/", "/etc/python")) and path.is_file():
            yield path
            if path.suffix == ".py":
                yield from path.parent.glob(f"__pycache__/{path.stem}.cpython-311.pyc")


def python_layer() -> Layer:
    layer: Layer = {str(path): path for path in python_files()}
    binaries = [name for name in layer if "/bin/" in name or name.endswith(".so")]
    # ldd fails on the scripts in this list and still reports on everything else.
    report = subprocess.run(["ldd", *binaries], capture_output=True, text=True, env={}).stdout
    for library in re.findall(r"(/\S+) \(0x", report):
        layer[library] = Path(library).resolve()
    layer |= copy_of(Path("/usr/lib/locale/C.utf8"), "/usr/lib/locale/C.utf8")
    for name in ("python", "python3"):
        layer[f"/usr/local/bin/{name}"] = Link("/usr/bin/python3")
    layer["/bin/sh"] = Link("bash")
    return layer


def build_stand_ins(store: Store) -> None:
    pause: Layer = {"/pause": Path("/usr/bin/catatonit").resolve()}
    store.build([PAUSE], None, pause, {"Entrypoint": ["/pause", "-P"]})
    store.build(BUSYBOX_NAMES, None, busybox_layer(), {"Cmd": ["sh"]})
    settings = {"Cmd": ["python3"], "Env": ["LANG=C.UTF-8"]}
    store.build(PYTHON_NAMES, "busybox", python_layer(), settings)
