"""The container runner: each container in its real image, under Docker or Podman.

A container is created while the step is prepared, and the supervisor runs `start --attach` as its
process. It is removed only on release, since its outputs are copied out of it.
"""

import json
import os
import posixpath
import re
import resource
import subprocess
import threading
from collections import defaultdict
from pathlib import PurePosixPath

from tiphys.local.steps.downward import STEP_IP, quantity
from tiphys.local.steps.folders import write_file
from tiphys.local.steps.isolation import Draft, Isolation, Setting
from tiphys.local.steps.journal import Record
from tiphys.local.steps.view import View
from tiphys.local.supervisor.removal import remove_tree
from tiphys.ports.errors import PortError
from tiphys.spec.base import KubeObject

WORKFLOW_LABEL = "tiphys.io/workflow-uid"

# Values reach the engine through its client's environment, where no other user can read them.
# These names would mislead the client itself, so they go in a file, which holds only short lines.
_CLIENT_NAMES = re.compile(
    r"(DOCKER|_?CONTAINER|PODMAN|BUILDAH|STORAGE_|REGISTR|XDG_|DBUS_|LISTEN_|LD_|DYLD_|SSL_|GO).*"
    r"|PATH|HOME|TMPDIR|USER|NOTIFY_SOCKET|(?i:\w+_PROXY)"
)
_FILE_LINE = re.compile(r"[\w.-]+=[^\r\n\0\ud800-\udfff]{0,16000}")
# What Podman asks for, of both files and processes, even beyond the hard limit.
_PODMAN_LIMIT = 1 << 20


class ContainerIsolation(Isolation):
    is_slow = True

    def __init__(self, engine: str) -> None:
        self._engine = engine
        self._pulling: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._images: dict[str, KubeObject] = {}

    def view(self, setting: Setting, spec: KubeObject) -> View:
        image = self._image(str(spec.get("image") or ""), spec.get("imagePullPolicy") or "")
        cwd = posixpath.join("/", spec.get("workingDir") or image.get("WorkingDir") or "")
        return View(f"{setting.job['folder']}/outputs", cwd)

    def complete(self, setting: Setting, draft: Draft) -> None:
        container, step, record = draft.container, setting.step, setting.record
        name = f"tiphys-{step.name[-100:]}-{container['name']}-{os.urandom(4).hex()}"
        record.engine_names[container["name"]] = name
        if draft.spec.get("workingDir") and draft.view.mount_point_of(draft.view.cwd):
            draft.view.place(draft.view.canonical(".")).mkdir(parents=True, exist_ok=True)
        arguments, variables = creation_arguments(self._engine, name, setting, draft)
        self._call("create", *arguments, variables=variables, cwd=setting.job["folder"])
        if self._engine == "podman" and draft.spec.get("workingDir"):
            self._make_working_directory(name, draft.view, f"{setting.job['folder']}/{name}")
        attach = ["--attach", "--interactive"] if setting.interactive else ["--attach"]
        container["argv"] = [self._engine, "start", *attach, name]
        container["env"], container["cwd"] = dict(os.environ), "/"
        container["signal_command"] = [self._engine, "kill", "--signal", name]
        for probe in container["probes"]:
            if probe["command"]:
                probe["command"] = [self._engine, "exec", name, *probe["command"]]
                probe["timeout"] += 2  # The client's own start.

    def fetch(self, record: Record, paths: list[str]) -> None:
        view, name = record.view, record.engine_names.get("main")
        if view is None or name is None:
            return
        remove_tree(view.root)
        follow = ["--follow-link"] if self._engine == "docker" else []  # Podman always does.
        for path in sorted({view.canonical(path) for path in paths}):
            target = view.place(path)
            if view.mount_point_of(path) is None and not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                try:
                    self._call("cp", *follow, f"{name}:{path}", str(target))
                except PortError as error:
                    if not _means_absent(str(error)):
                        remove_tree(view.root)  # No part of an output may pass for the whole.
                        raise

    def dispose(self, record: Record) -> None:
        if names := list(record.engine_names.values()):
            self._call("rm", "--force", "--volumes", *names, check=False)

    def dispose_of_workflow(self, uid: str) -> None:
        selector = f"label={WORKFLOW_LABEL}={uid}"
        if found := self._call("ps", "--all", "--quiet", "--filter", selector, check=False).split():
            self._call("rm", "--force", "--volumes", *found, check=False)

    def _make_working_directory(self, name: str, view: View, seed: str) -> None:
        """Podman makes none. Copy in only the missing part, so that the rest keeps its modes."""
        if view.mount_point_of(view.cwd):
            return
        cwd = PurePosixPath(posixpath.normpath(view.cwd))
        os.makedirs(f"{seed}{cwd}", exist_ok=True)
        for folder in (cwd, *cwd.parents):
            try:
                self._call("cp", f"{seed}{folder}/.", f"{name}:{folder}/")
            except PortError as error:
                if not _means_absent(str(error)):
                    raise
            else:
                return

    def _image(self, image: str, policy: str) -> KubeObject:
        """The image's configuration. `Always` pulls once for each `tiphys`, not for each step."""
        if not image or image.startswith("-"):
            raise PortError(f"{image!r} is not the name of an image")
        inspect = ("image", "inspect", "--format", "{{json .Config}}", image)
        with self._pulling[image]:
            if image not in self._images:
                found = "" if policy == "Always" else self._call(*inspect, check=False)
                if not found and policy == "Never":
                    raise PortError(f"the image {image} is absent, and its pull policy is Never")
                if not found:
                    self._call("pull", "--quiet", qualified(image))
                self._images[image] = json.loads(found or self._call(*inspect)) or {}
            return self._images[image]

    def _call(
        self,
        *arguments: str,
        check: bool = True,
        variables: dict[str, str] | None = None,
        cwd: str | None = None,
    ) -> str:
        try:
            done = subprocess.run(
                [self._engine, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                cwd=cwd,
                env=os.environ | (variables or {}),
                start_new_session=True,  # Ctrl-C is for `tiphys` to act on.
            )
        except OSError as error:
            if not check:
                return ""
            raise PortError(f"cannot run {self._engine}: {error.strerror}") from None
        if done.returncode and check:
            said = done.stderr.decode(errors="replace").strip()[-1000:]
            raise PortError(f"{self._engine} {arguments[0]}: {said}")
        return "" if done.returncode else done.stdout.decode(errors="replace").strip()


def qualified(image: str) -> str:
    """As Kubernetes reads the name. Podman would ask which registry is meant."""
    first, slash, _ = image.partition("/")
    if slash and ("." in first or ":" in first or first == "localhost"):
        return image
    return f"docker.io/{image}" if slash else f"docker.io/library/{image}"


def creation_arguments(
    engine: str, name: str, setting: Setting, draft: Draft
) -> tuple[list[str], dict[str, str]]:
    """The arguments of `create`, run in the step's folder, and its client's variables."""
    options = [f"--name={name}", f"--label={WORKFLOW_LABEL}={setting.step.workflow.uid}"]
    options += ["--init", "--network=host", "--security-opt=label=disable"]
    options.append("--stop-timeout=0")  # Podman's `rm --force` would wait for it.
    hostname = setting.step.name[:63].rstrip("-.")
    options += [f"--hostname={hostname}", f"--add-host={hostname}:{STEP_IP}"]
    for alias in setting.pod.get("hostAliases") or ():
        options += [f"--add-host={host}:{alias.get('ip')}" for host in alias.get("hostnames") or ()]
    if setting.interactive:
        options += ["--interactive", "--tty"] if os.isatty(0) else ["--interactive"]
    if draft.spec.get("workingDir"):
        options.append(f"--workdir={draft.view.cwd}")
    for path, mount in sorted(draft.view.mounts.items()):
        fields = ["type=bind", f"source={mount.source}", f"target={path}"]
        fields += ["readonly"] if mount.read_only else []
        options.append("--mount=" + ",".join(map(_csv_field, fields)))
    naming, variables = _variable_options(draft, f"{setting.job['folder']}/{name}.env")
    options += naming + _security_options(engine, setting.pod, draft.spec)
    options += _limit_options(engine, draft.spec)
    words = draft.container["argv"]
    if draft.has_command:
        # Podman reads it as JSON if it can.
        options.append(f"--entrypoint={json.dumps(words[:1]) if engine == 'podman' else words[0]}")
        words = words[1:]
    return [*options, draft.spec["image"], *words], variables


def _variable_options(draft: Draft, file: str) -> tuple[list[str], dict[str, str]]:
    options, variables, lines = [], {}, []
    for key, value in draft.container["env"].items():
        if not _CLIENT_NAMES.fullmatch(key) and "*" not in key:
            options.append(f"--env={key}")
            variables[key] = value
        elif _FILE_LINE.fullmatch(f"{key}={value}"):
            lines.append(f"{key}={value}\n")
        else:
            options.append(f"--env={key}={value}")
    if lines:
        write_file(file, "".join(lines).encode(), 0o600)
        # Relative, since Podman splits this option at commas, and the home's path may have some.
        options.append(f"--env-file={os.path.basename(file)}")
    return options, variables


def _security_options(engine: str, pod: KubeObject, spec: KubeObject) -> list[str]:
    context = (pod.get("securityContext") or {}) | (spec.get("securityContext") or {})
    options = []
    if (user := context.get("runAsUser")) is not None:
        group = context.get("runAsGroup")
        options.append(f"--user={user}" if group is None else f"--user={user}:{group}")
    groups = [*(context.get("supplementalGroups") or ()), context.get("fsGroup")]
    options += [f"--group-add={group}" for group in groups if group is not None]
    for change in ("add", "drop"):
        names = (context.get("capabilities") or {}).get(change) or ()
        options += [f"--cap-{change}={name}" for name in names]
    if context.get("privileged"):
        options.append("--privileged")
    if context.get("readOnlyRootFilesystem"):
        options.append("--read-only")
        options += ["--read-only-tmpfs=false"] if engine == "podman" else []
    if context.get("allowPrivilegeEscalation") is False:
        options.append("--security-opt=no-new-privileges")
    return options


def _limit_options(engine: str, spec: KubeObject) -> list[str]:
    limits = (spec.get("resources") or {}).get("limits") or {}
    options = []
    if memory := limits.get("memory"):
        options.append(f"--memory={int(quantity(memory))}")
    if cpu := limits.get("cpu"):
        options.append(f"--cpus={min(float(quantity(cpu)), os.cpu_count() or 1):.3f}")
    if engine == "podman":
        for name, kind in ("nofile", resource.RLIMIT_NOFILE), ("nproc", resource.RLIMIT_NPROC):
            if 0 <= (hard := resource.getrlimit(kind)[1]) < _PODMAN_LIMIT:
                options.append(f"--ulimit={name}={hard}:{hard}")
    return options


def _csv_field(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text


def _means_absent(message: str) -> bool:
    signs = ("could not find the file", "could not be found on container", "no such container:path")
    return any(sign in message.lower() for sign in (*signs, "no such file", "not a directory"))
