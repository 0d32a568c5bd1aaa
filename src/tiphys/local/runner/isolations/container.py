"""The container runner: each container in its real image, under Docker or Podman.

A container is created while the step is prepared, and the supervisor runs `start --attach` as its
process. It is removed only on release, since its outputs are copied out of it.
"""

import contextlib
import json
import os
import posixpath
import re
import resource
import stat
import tempfile
from collections import defaultdict
from pathlib import Path, PurePosixPath

from tiphys.base.errors import PortError
from tiphys.local.runner.files.folders import write_file
from tiphys.local.runner.files.journal import Record
from tiphys.local.runner.files.view import View
from tiphys.local.runner.isolations.engine import Engine, mount_option
from tiphys.local.runner.isolations.isolation import Draft, Isolation, Setting
from tiphys.local.runner.kubelet.downward import STEP_IP, quantity
from tiphys.local.supervisor.removal import remove_tree
from tiphys.spec.types.base import KubeObject

WORKFLOW_LABEL = "tiphys.io/workflow-uid"

# Values reach the engine through its client's environment, where no other user can read them.
# The client may read names like these itself, so they go in a file, which holds only short lines.
_CLIENT_NAMES = re.compile(
    r"(DOCKER|_?CONTAINER|PODMAN|BUILDAH|STORAGE_|REGISTR|XDG_|DBUS_|LISTEN_|LD_|DYLD_|SSL_|GO).*"
    r"|PATH|HOME|TMPDIR|USER|NOTIFY_SOCKET|(?i:\w+_PROXY)"
)
# Those that it does read, and the names that Podman takes for patterns.
_MISLEADING_NAMES = re.compile(
    r"DOCKER_(HOST|CONTEXT|CONFIG|CERT_PATH|TLS\w*|API_VERSION|CUSTOM_HEADERS|DEFAULT_PLATFORM)"
    r"|CONTAINER_(HOST|CONNECTION|SSHKEY)|(_?CONTAINERS_|PODMAN_|XDG_|DBUS_|LD_|DYLD_).*"
    r"|STORAGE_(DRIVER|OPTS)|REGISTRY_AUTH_FILE|SSL_CERT_(FILE|DIR)|GO(DEBUG|GC|MAXPROCS|MEMLIMIT)"
    r"|PATH|HOME|TMPDIR|USER|NOTIFY_SOCKET|(?i:(HTTPS?|ALL|NO)_PROXY)|.*\*.*"
)
_FILE_LINE = re.compile(r"[\w.-]+=[^\r\n\0\ud800-\udfff]{0,16000}")
# What Podman asks for as root, of both files and processes, even beyond the hard limit.
_PODMAN_LIMIT = 1 << 20
_PID_MAX = Path("/proc/sys/kernel/pid_max")


class ContainerIsolation(Isolation):
    is_slow = True

    def __init__(self, engine: str) -> None:
        self._engine = Engine(engine)
        # By workflow, so that `Always` pulls once for each of them, and not for each step.
        self._images: defaultdict[str, dict[tuple[str, str], KubeObject]] = defaultdict(dict)

    def view(self, setting: Setting, spec: KubeObject) -> View:
        image = self._image(setting, spec)
        cwd = posixpath.join("/", spec.get("workingDir") or image.get("WorkingDir") or "")
        return View(f"{setting.job['folder']}/outputs", cwd)

    def inherited(self, setting: Setting, draft: Draft) -> dict[str, str]:
        pairs = self._image(setting, draft.spec).get("Env") or ()
        return dict(pair.partition("=")[::2] for pair in pairs)

    def image_id(self, draft: Draft) -> str:
        return self._engine.call("image", "inspect", "--format", "{{.Id}}", draft.spec["image"])

    def _image(self, setting: Setting, spec: KubeObject) -> KubeObject:
        name, policy = str(spec.get("image") or ""), spec.get("imagePullPolicy") or ""
        return self._engine.image(name, policy, self._images[setting.step.workflow.uid])

    def complete(self, setting: Setting, draft: Draft) -> None:
        container, step, record = draft.container, setting.step, setting.record
        name = f"tiphys-{step.name[-100:]}-{container['name']}-{os.urandom(4).hex()}"
        record.engine_names[container["name"]] = name
        if draft.spec.get("workingDir") and draft.view.mount_point_of(draft.view.cwd):
            draft.view.place(draft.view.canonical(".")).mkdir(parents=True, exist_ok=True)
        arguments, variables = creation_arguments(self._engine.name, name, setting, draft)
        self._engine.call("create", *arguments, variables=variables, cwd=setting.job["folder"])
        if self._engine.name == "podman" and draft.spec.get("workingDir"):
            self._make_working_directory(name, draft.view, f"{setting.job['folder']}/{name}")
        attach = ["--attach", "--interactive"] if setting.interactive else ["--attach"]
        container["argv"] = [self._engine.name, "start", *attach, name]
        container["env"], container["cwd"] = dict(os.environ), "/"
        container["signal_command"] = [self._engine.name, "kill", "--signal", name]
        for probe in container["probes"]:
            if probe["command"]:
                probe["command"] = [self._engine.name, "exec", name, *probe["command"]]
                probe["timeout"] += 2  # The client's own start.
            elif self._engine.has_own_network:
                probe["command"] = self._engine.probing_command(probe)
                probe["timeout"] += 10  # A container's start.

    def fetch(self, record: Record, paths: list[str]) -> None:
        view, name = record.view, record.engine_names.get("main")
        if view is None or name is None:
            return
        remove_tree(view.root)
        view.copies = {}
        try:
            for path in sorted({view.canonical(path) for path in paths}):
                if view.mount_point_of(path) is None and not view.place(path).exists():
                    self._copy_out(name, path, view.place(path))
                for part in (path, *view.mounts_inside(path)):
                    if view.mount_point_of(part) and not _may_read(view.place(part)):
                        view.copies[part] = self._copy_from_mount(name, part, view)
        except PortError:
            remove_tree(view.root)  # No part of an output may pass for the whole.
            raise

    def dispose(self, record: Record) -> None:
        if names := list(record.engine_names.values()):
            self._engine.call("rm", "--force", "--volumes", *names, check=False)

    def dispose_of_workflow(self, uid: str) -> None:
        self._images.pop(uid, None)
        selector = f"label={WORKFLOW_LABEL}={uid}"
        if found := self._engine.call(
            "ps", "--all", "--quiet", "--filter", selector, check=False
        ).split():
            self._engine.call("rm", "--force", "--volumes", *found, check=False)

    def remove_folder(self, folder: str) -> None:
        self._engine.remove_folder(folder)

    def _copy_from_mount(self, name: str, path: str, view: View) -> str:
        copy = Path(tempfile.mkdtemp(dir=os.path.dirname(view.root)), "copy")
        is_whole = path in view.mounts
        # Asked for a whole mount under a new name, Podman 4.3 copies nothing, and succeeds.
        if is_whole and view.place(path).is_dir():
            copy.mkdir()
            self._copy_out(name, f"{path}/.", copy)
        else:
            self._copy_out(name, path, copy)
        if is_whole and not copy.exists():
            raise PortError(f"{path} belongs to another user, and {self._engine.name} gave no copy")
        return str(copy)

    def _copy_out(self, name: str, path: str, target: Path) -> None:
        follow = ["--follow-link"] if self._engine.name == "docker" else []  # Podman always does.
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._engine.call("cp", *follow, f"{name}:{path}", str(target))
        except PortError as error:
            if not _means_absent(str(error)):
                raise

    def _make_working_directory(self, name: str, view: View, seed: str) -> None:
        """Podman makes none. Copy in only the missing part, so that the rest keeps its modes."""
        if view.mount_point_of(view.cwd):
            return
        cwd = PurePosixPath(posixpath.normpath(view.cwd))
        os.makedirs(f"{seed}{cwd}", exist_ok=True)
        for folder in (cwd, *cwd.parents):
            try:
                self._engine.call("cp", f"{seed}{folder}/.", f"{name}:{folder}/")
            except PortError as error:
                if not _means_absent(str(error)):
                    raise
            else:
                return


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
        options.append(mount_option(mount.source, path, read_only=mount.read_only))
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
        if _CLIENT_NAMES.fullmatch(key) and _FILE_LINE.fullmatch(f"{key}={value}"):
            lines.append(f"{key}={value}\n")
        elif _MISLEADING_NAMES.fullmatch(key):  # On the command line, any user could read it.
            raise PortError(
                f"the variable {key} cannot be given to a container engine, whose client reads it"
                " too: it needs a name without '*', and one line of at most 16,000 characters"
            )
        else:
            options.append(f"--env={key}")
            variables[key] = value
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
    if engine == "podman" and os.geteuid() == 0:  # Rootless Podman keeps within its limits.
        options += [f"--ulimit={name}={most}:{most}" for name, most in _podmans_limits().items()]
    return options


def _podmans_limits() -> dict[str, int]:
    """The hard limits of Podman's own process that are lower than what it would ask for."""
    kinds = {"nofile": resource.RLIMIT_NOFILE, "nproc": resource.RLIMIT_NPROC}
    limits = {name: resource.getrlimit(kind)[1] for name, kind in kinds.items()}
    with contextlib.suppress(OSError):  # It lowers this one to the number of process IDs.
        limits["nproc"] = min(limits["nproc"], int(_PID_MAX.read_text()))
    return {name: most for name, most in limits.items() if 0 <= most < _PODMAN_LIMIT}


def _may_read(top: Path) -> bool:
    """On a volume, what a container wrote belongs to its user, who may have kept it private."""
    paths = [top]
    for path in paths:
        try:
            mode = path.lstat().st_mode
            if stat.S_ISDIR(mode):
                paths += path.iterdir()
            elif stat.S_ISREG(mode) and not os.access(path, os.R_OK):
                return False
        except PermissionError:
            return False
        except OSError:
            continue  # Collecting it will say what is wrong.
    return True


def _means_absent(message: str) -> bool:
    signs = ("could not find the file", "could not be found on container", "no such container:path")
    return any(sign in message.lower() for sign in (*signs, "no such file", "not a directory"))
