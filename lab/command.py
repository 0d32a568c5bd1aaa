"""A real single-node Kubernetes cluster, offline, inside its own Linux namespaces."""

import argparse
import fcntl
import os
import shlex
import subprocess
import sys
from pathlib import Path

from lab.archives import add_archive
from lab.cluster import boot
from lab.errors import LabError
from lab.images import Store, copy_of, import_images, with_tag
from lab.install import install
from lab.layout import HOME, Lab, Options
from lab.lifecycle import down, execute, on_node, read_state, require_up, up


def image(lab: Lab, args: argparse.Namespace) -> None:
    pid = require_up(lab)
    if not read_state(lab)["options"]["node"]:
        raise LabError("this lab has no node to hold images")
    if not args.names:
        for name, digest in sorted(lab.images.names().items()):
            print(digest[7:19], name)
        return
    with (lab.images.root / "import.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # containerd refuses two imports of one name at once.
        make_image(lab.images, args)
        import_images(lab.images, [with_tag(name) for name in args.names], on_node(pid))


def make_image(store: Store, args: argparse.Namespace) -> None:
    layer = copy_of(args.root, "/") if args.root else {}
    for addition in args.add:
        source, _, destination = addition.rpartition(":")
        if not source or not destination.startswith("/"):
            raise LabError(f"--add wants SOURCE:/DESTINATION, not {addition!r}")
        layer |= copy_of(Path(source), destination)
    given = {
        "Entrypoint": args.entrypoint,
        "Cmd": args.cmd,
        "Env": args.env,
        "User": args.user,
        "WorkingDir": args.workdir,
    }
    settings = {key: value for key, value in given.items() if value is not None}
    if args.archive:
        if layer or args.base or settings:
            raise LabError("--archive takes no other option: import it, then name it in --base")
        add_archive(store, args.names, args.archive)
    elif layer or args.base:
        store.build(args.names, args.base, layer, settings)
    else:
        raise LabError("an image needs --archive, --base, --root or --add")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="kubelab", description=__doc__)
    commands = top.add_subparsers(dest="action", required=True, metavar="COMMAND")
    located = argparse.ArgumentParser(add_help=False)
    located.add_argument(
        "--dir",
        type=Path,
        default=os.environ.get("KUBELAB_DIR", HOME / "lab"),
        help="the lab's folder (default: $KUBELAB_DIR, or $KUBELAB_HOME/lab)",
    )

    commands.add_parser("install", help="install packages and build the stand-in images")

    sub = commands.add_parser("up", parents=[located], help="start an empty cluster")
    sub.add_argument("--no-node", action="store_true", help="start only the control plane")
    sub.add_argument("--audit", action="store_true", help="log requests to DIR/logs/audit.jsonl")
    sub.add_argument("flags", nargs="*", metavar="-- FLAG", help="extra kube-apiserver flags")

    sub = commands.add_parser("exec", parents=[located], help="run a command in the lab's network")
    sub.add_argument("--node", action="store_true", help="see the node's mounts and processes too")
    sub.add_argument("command", nargs="+", metavar="-- COMMAND")

    sub = commands.add_parser("image", parents=[located], help="build, import or list images")
    sub.add_argument(
        "names", nargs="*", metavar="NAME", help="may hold *; give none to list images"
    )
    sub.add_argument("--archive", type=Path, metavar="FILE", help="an OCI archive to import")
    sub.add_argument("--base", metavar="NAME", help="the image to build on, or to alias")
    sub.add_argument("--root", type=Path, metavar="FOLDER", help="a folder to lay over /")
    sub.add_argument("--add", action="append", default=[], metavar="SOURCE:/DESTINATION")
    sub.add_argument("--entrypoint", type=shlex.split, metavar="WORDS")
    sub.add_argument("--cmd", type=shlex.split, metavar="WORDS")
    sub.add_argument("--env", action="append", metavar="NAME=VALUE")
    sub.add_argument("--user")
    sub.add_argument("--workdir")

    commands.add_parser("status", parents=[located], help="exit with 0 if the lab is up")
    commands.add_parser("down", parents=[located], help="stop the lab and delete all but its logs")
    commands.add_parser("_boot", parents=[located])
    return top


def dispatch() -> None:
    args = parser().parse_args()
    if os.geteuid() != 0:
        raise LabError("this needs root")
    if args.action == "install":
        install()
        return
    lab = Lab(args.dir.resolve())
    match args.action:
        case "up":
            up(lab, Options(node=not args.no_node, audit=args.audit, apiserver_flags=args.flags))
        case "exec":
            execute(lab, args.command, args.node)
        case "image":
            image(lab, args)
        case "status":
            print(f"up in {lab.root}; its init has pid {require_up(lab)}")
        case "down":
            down(lab)
        case "_boot":
            if os.getppid() != 1 or os.getpid() != 2:
                raise LabError("only `kubelab up` may run _boot")
            boot(lab)


def main() -> None:
    try:
        dispatch()
    except (LabError, subprocess.CalledProcessError) as failure:
        sys.exit(f"kubelab: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
