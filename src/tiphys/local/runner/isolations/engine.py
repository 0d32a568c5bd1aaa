"""Docker's or Podman's client, and the work that only a container of our own can do."""

import json
import logging
import math
import os
import subprocess
import sys
import threading
from collections import defaultdict
from functools import cached_property

from tiphys.base.errors import PortError
from tiphys.local.supervisor.jobs import Probe
from tiphys.local.supervisor.removal import remove_tree
from tiphys.spec.types.base import KubeObject

log = logging.getLogger(__name__)

_TOOLS_IMAGE = "docker.io/library/busybox:1.37"


class Engine:
    def __init__(self, name: str) -> None:
        self.name = name
        self._pulling: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def call(
        self,
        *arguments: str,
        check: bool = True,
        variables: dict[str, str] | None = None,
        cwd: str | None = None,
    ) -> str:
        try:
            done = subprocess.run(
                [self.name, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                cwd=cwd,
                env=os.environ | (variables or {}),
                start_new_session=True,  # Ctrl-C is for `tiphys` to act on.
            )
        except OSError as error:
            if not check:
                return ""
            raise PortError(f"cannot run {self.name}: {error.strerror}") from None
        if done.returncode and check:
            said = done.stderr.decode(errors="replace").strip()[-1000:]
            raise PortError(f"{self.name} {arguments[0]}: {said}")
        return "" if done.returncode else done.stdout.decode(errors="replace").strip()

    def image(
        self, image: str, policy: str, known: dict[tuple[str, str], KubeObject]
    ) -> KubeObject:
        """The image's configuration. One that is `known` is neither pulled nor inspected again."""
        if not image or image.startswith("-"):
            raise PortError(f"{image!r} is not the name of an image")
        inspect = ("image", "inspect", "--format", "{{json .Config}}", image)
        with self._pulling[image]:
            if (image, policy) not in known:
                found = "" if policy == "Always" else self.call(*inspect, check=False)
                if not found and policy == "Never":
                    raise PortError(f"the image {image} is absent, and its pull policy is Never")
                if not found:
                    self.call("pull", "--quiet", qualified(image))
                known[image, policy] = json.loads(found or self.call(*inspect)) or {}
            return known[image, policy]

    @cached_property
    def has_own_network(self) -> bool:
        """Its "host" network is a virtual machine's or a namespace's, which we cannot reach."""
        if sys.platform != "linux":
            return True
        if self.name != "docker":
            return False
        about = self.call("info", "--format", "{{.OperatingSystem}} {{.SecurityOptions}}")
        return "Docker Desktop" in about or "name=rootless" in about

    def probing_command(self, probe: Probe) -> list[str]:
        """Makes an `httpGet` or `tcpSocket` probe from inside the engine's network."""
        try:
            run = self._tools_command("--init", "--network=host")
        except PortError as error:
            raise PortError(
                f"{self.name}'s network is not this machine's, so a {probe['purpose']} probe"
                f" needs the image {_TOOLS_IMAGE}; load that image, or use an exec probe ({error})"
            ) from None
        run += ["timeout", str(math.ceil(probe["timeout"]))]
        host, port = probe["address"]
        if not probe["url"]:
            return [*run, "nc", host, str(port), "-e", "true"]
        scheme, _, path = probe["url"].partition(":")
        url = f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}{path}"
        headers = [f"--header={name}: {value}" for name, value in probe["headers"].items()]
        # BusyBox's --spider sends GET, and leaves the body unread.
        return [*run, "wget", "--spider", "--no-check-certificate", "-Y", "off", *headers, url]

    def remove_folder(self, folder: str) -> None:
        """What a container wrote belongs to its user, so it may take a container to remove it."""
        remove_tree(folder)
        if not os.path.lexists(folder):
            return
        options = ["--network=none", "--user=0:0", "--security-opt=label=disable"]
        try:
            run = self._tools_command(*options, mount_option(folder, "/folder"))
            self.call(*run[1:], "rm", "-rf", "/folder", check=False)  # The mount point stays.
        except PortError as error:
            reason = f" ({error})"
        else:
            reason = ""
        remove_tree(folder)
        if os.path.lexists(folder):
            log.warning("a container's files remain in %s; remove it as root%s", folder, reason)

    def _tools_command(self, *options: str) -> list[str]:
        self.image(_TOOLS_IMAGE, "", {})
        return [self.name, "run", "--rm", *options, _TOOLS_IMAGE]


def qualified(image: str) -> str:
    """As Kubernetes reads the name. Podman would ask which registry is meant."""
    first, slash, _ = image.partition("/")
    if slash and ("." in first or ":" in first or first == "localhost"):
        return image
    return f"docker.io/{image}" if slash else f"docker.io/library/{image}"


def mount_option(source: str, target: str, *, read_only: bool = False) -> str:
    fields = ["type=bind", f"source={source}", f"target={target}"]
    fields += ["readonly"] if read_only else []
    return "--mount=" + ",".join(map(_csv_field, fields))


def _csv_field(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text
