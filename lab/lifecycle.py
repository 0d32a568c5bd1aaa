"""Starting a lab, entering it and taking it down."""

import contextlib
import dataclasses
import json
import os
import select
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from lab.api import Json
from lab.errors import LabError, run
from lab.images import SEARCH_PATH
from lab.install import install, stand_ins
from lab.isolation import CGROUP, IPC, MOUNT, NET, PID, PRIVATE_FOLDERS, UTS, libc, plan_cgroups
from lab.layout import HOME, KUBELAB, TOOLS, Lab, Options, locked


def fingerprint(pid: int) -> str | None:
    """What tells a live process from any other that has had, or will have, its pid."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return None if fields[0] == "Z" else f"{boot_id}/{fields[19]}"


def read_state(lab: Lab) -> Json:
    return json.loads(lab.state.read_bytes()) if lab.state.exists() else {}


def write_state(lab: Lab, state: Json) -> None:
    draft = lab.state.with_suffix(".new")
    draft.write_text(json.dumps(state, indent=1))
    draft.replace(lab.state)


def init_pid(lab: Lab) -> int | None:
    """The pid of the lab's first process, if it is still running."""
    state = read_state(lab)
    alive = state.get("fingerprint") and fingerprint(state["pid"]) == state["fingerprint"]
    return state["pid"] if alive else None


def require_up(lab: Lab) -> int:
    pid = init_pid(lab)
    if pid is None or not lab.ready.exists():
        raise LabError(f"no lab is up in {lab.root}")
    return pid


def launch(lab: Lab, state: Json) -> None:
    """Start the lab's init in new namespaces. This runs in a short-lived child process."""
    for cgroup in (Path(item["path"]) for item in state["cgroups"]):
        cgroup.mkdir()
        for name in ("cpuset.cpus", "cpuset.mems"):  # A new cpuset is empty and admits no process.
            if (cgroup / name).exists():
                (cgroup / name).write_text((cgroup.parent / name).read_text())
        (cgroup / "cgroup.procs").write_text(str(os.getpid()))
    libc("unshare", MOUNT | CGROUP | UTS | IPC | PID | NET)
    with open(lab.logs / "kubelab.log", "wb") as log:
        init = subprocess.Popen(
            ["catatonit", "--", sys.executable, KUBELAB, "_boot", f"--dir={lab.root}"],
            env={"PATH": f"{TOOLS}/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/run"},
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            umask=0o022,
        )
    write_state(lab, state | {"pid": init.pid, "fingerprint": fingerprint(init.pid)})


def up(lab: Lab, options: Options) -> None:
    for path in (lab.root, HOME, KUBELAB):
        if any(path.is_relative_to(folder) for folder in PRIVATE_FOLDERS):
            raise LabError(
                f"{path} would be hidden: the lab has its own {', '.join(PRIVATE_FOLDERS)}"
            )
    if shlex.quote(str(lab.root)) != str(lab.root):
        raise LabError("the lab's folder must have no spaces or special characters in its path")
    install()
    started = time.monotonic()
    lab.root.mkdir(parents=True, exist_ok=True)
    with locked(lab.root):
        if init_pid(lab) is not None:
            raise LabError(f"a lab is already up in {lab.root}")
        if not lab.state.exists() and any(lab.root.iterdir()):
            raise LabError(f"{lab.root} is neither empty nor a lab's folder")
        clean_up(lab)
        state = {
            "options": dataclasses.asdict(options),
            "cgroups": plan_cgroups(lab) if options.node else [],
        }
        write_state(lab, state)
        try:
            shutil.rmtree(lab.logs, ignore_errors=True)
            lab.logs.mkdir()
            lab.data.mkdir(mode=0o700)
            if options.node:
                shutil.copytree(stand_ins().root, lab.images.root)
            if (child := os.fork()) == 0:
                try:
                    launch(lab, state)
                except (LabError, OSError) as error:
                    (lab.logs / "kubelab.log").write_text(str(error))
                finally:
                    os._exit(0)
            os.waitpid(child, 0)
            while not lab.ready.exists():
                if init_pid(lab) is None:
                    reason = (
                        (lab.logs / "kubelab.log").read_text().strip().removeprefix("kubelab: ")
                    )
                    raise LabError(f"{reason}\nThe logs are in {lab.logs}")
                time.sleep(0.05)
        except BaseException:
            clean_up(lab)
            raise
    print(f"up in {time.monotonic() - started:.1f} s; the logs are in {lab.logs}")


def clean_up(lab: Lab) -> None:
    """End the lab's PID namespace, and remove its cgroups and its data. The logs stay."""
    if not lab.state.exists():
        return
    cgroups = [Path(item["path"]) for item in read_state(lab).get("cgroups", [])]
    if (pid := init_pid(lab)) is not None:
        network = os.readlink(f"/proc/{pid}/ns/net")
        handle = os.pidfd_open(pid)
        signal.pidfd_send_signal(handle, signal.SIGKILL)
        deadline = time.monotonic() + 60
        while not select.select([handle], [], [], 0.2)[0]:
            if time.monotonic() > deadline:
                raise LabError(f"the lab's init, pid {pid}, has not ended")
            for freezer in (path for cgroup in cgroups for path in cgroup.rglob("freezer.state")):
                freezer.write_text("THAWED")  # A frozen process cannot die.
        os.close(handle)
        for _ in range(50):  # The PID namespace lasts until the machine's init reaps the lab's.
            if not Path(f"/proc/{pid}").exists():
                break
            time.sleep(0.1)
        if guests := list(processes_in(network)):
            print(f"kubelab: still running from `exec`: pid {', '.join(guests)}", file=sys.stderr)
    for cgroup in cgroups:
        for folder, _, _ in os.walk(cgroup, topdown=False):
            os.rmdir(folder)
    if lab.data.exists():
        shutil.rmtree(lab.data)
    write_state(lab, {})


def processes_in(network: str) -> Iterator[str]:
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.readlink(process / "ns/net") == network:
                yield process.name


def down(lab: Lab) -> None:
    if lab.state.exists():
        with locked(lab.root):
            clean_up(lab)


def on_node(pid: int) -> list[str]:
    """A command prefix that gives the node's view of mounts, processes and the network."""
    return ["nsenter", f"--target={pid}", "--mount", "--net", "--pid", "--uts", "--"]


def execute(lab: Lab, command: list[str], node: bool) -> NoReturn:
    """Become `command`, so that its pid, signals and exit status are the caller's to use."""
    pid = require_up(lab)
    if node:
        command = [*on_node(pid), *command]
    else:
        libc("setns", os.open(f"/proc/{pid}/ns/net", os.O_RDONLY), NET)
        libc("unshare", MOUNT)
        run("mount", "--make-rslave", "/")
        run("mount", "--bind", lab.resolv_conf, "/etc/resolv.conf")
    # No proxy can be reached from inside the lab.
    proxies = ("http_proxy", "https_proxy", "all_proxy")
    env = {name: value for name, value in os.environ.items() if name.lower() not in proxies}
    env["KUBECONFIG"] = str(lab.kubeconfig)
    env["KUBELAB_DIR"] = str(lab.root)
    env["PATH"] = f"{TOOLS}/bin:{env.get('PATH', SEARCH_PATH)}"
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, env)
    except OSError as error:
        raise LabError(f"cannot run {command[0]}: {error.strerror}") from None
