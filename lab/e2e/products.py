"""The controller and the server under test: Tiphys's or Argo's."""

import contextlib
import hashlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from lab.e2e import services
from lab.e2e.installation import HOME_NAMESPACE, Installation, kubectl
from lab.e2e.suite import tidy
from lab.errors import LabError
from lab.layout import KUBELAB, PROJECT

ARGO_PROGRAMS = ("workflow-controller", "argoexec")
SERVER_FLAGS = ("--secure=false", "--auth-mode=client")
SERVER_PORT = 2746
START_SECONDS = 180

Command = list[str | Path]


@dataclass(frozen=True)
class Product:
    controller: Command
    server: Command


def has_image(name: str) -> bool:
    return name in subprocess.check_output([KUBELAB, "image"], text=True).split()


def tiphys_image() -> str:
    """The work tree's image. It is named by its content, since building it takes a while."""
    content = hashlib.sha256()
    for pattern in ("pyproject.toml", "src/**/*.py", "launcher/**/*.go"):
        for path in sorted(PROJECT.glob(pattern)):
            content.update(path.read_bytes())
    name = f"tiphys:e2e-{content.hexdigest()[:12]}"
    if not has_image(name):
        subprocess.run([sys.executable, "tests/lab/image", "tiphys:e2e"], cwd=PROJECT, check=True)
        services.image(name, "--base=tiphys:e2e")
    return name


def tiphys() -> Product:
    program = PROJECT / ".venv/bin/tiphys"
    return Product(
        [program, "controller", f"--executor-image={tiphys_image()}", "--health-port=0"],
        [program, "server", "--kube", *SERVER_FLAGS],
    )


def argo(tree: Path) -> Product:
    name = "quay.io/argoproj/argoexec:latest"
    if not has_image(name):
        program = f"--add={tree}/dist/argoexec:/bin/argoexec"
        services.image(name, "--base=busybox", program, "--entrypoint=argoexec")
    return Product(
        [tree / "dist/workflow-controller", f"--executor-image={name}"],
        [tree / "dist/argo", "server", *SERVER_FLAGS],
    )


def server_listens() -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", SERVER_PORT)) == 0


@contextlib.contextmanager
def running(
    product: Product,
    installed: Installation,
    extra: dict[str, str],
    logs: Path,
) -> Iterator[None]:
    """Run the controller, and the server if the installation has one, until the block ends."""
    namespace = installed.namespace
    common = {"KUBECONFIG": str(installed.kubeconfig), "LEADER_ELECTION_IDENTITY": "e2e"}
    if namespace != HOME_NAMESPACE:
        common["ARGO_METRICS_PORT"] = "0"

    def start(name: str, command: Command, is_ready: Callable[[], object]) -> None:
        log = logs / f"{name}.{namespace}.log"
        with log.open("a") as out:
            variables = os.environ | installed.variables[name] | common | extra
            process = subprocess.Popen(command, env=variables, stdout=out, stderr=out)
        stack.enter_context(process)
        stack.callback(process.terminate)
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            if process.poll() is not None or time.monotonic() > deadline:
                raise LabError(f"the {name} did not start; see {log}")
            time.sleep(0.5)

    def leads() -> str:
        return kubectl("-n", namespace, "get", "leases", "-o", "name")

    with contextlib.ExitStack() as stack:
        tidy(namespace)
        kubectl("-n", namespace, "delete", "leases", "--all")
        start("workflow-controller", product.controller, leads)
        if installed.with_server:
            start("argo-server", product.server, server_listens)
        yield
