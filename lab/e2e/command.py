"""Run Argo's own end-to-end tests in the lab, against Tiphys from this work tree.

TREE is Argo's source, with its command at dist/argo and its compiled tests at dist/e2e.test.
If the lab is not up, it is started, and taken down at the end.
"""

import argparse
import contextlib
import fcntl
import os
import signal
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from lab.e2e import database, entering, installation, suite
from lab.e2e.installation import HOME_NAMESPACE
from lab.e2e.products import ARGO_PROGRAMS, argo, running, tiphys
from lab.e2e.redirect import redirected
from lab.errors import LabError
from lab.layout import HOME, Lab

# As in Argo's own CI.
TEST_VARIABLES = {"CI": "true", "E2E_WAIT_TIMEOUT": "90s", "E2E_ENV_FACTOR": "2"}


def variable(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="lab/argo-e2e", description=__doc__)
    add = parser.add_argument
    add("tree", metavar="TREE", type=lambda text: Path(text).resolve())
    add("patterns", nargs="*", metavar="SUITE/TEST", help="may hold *; the default is every test")
    add("--argo", action="store_true", help="test Argo's own programs in TREE/dist instead")
    add("--continue", dest="resume", action="store_true", help="leave out tests that have a result")
    add("--failed", action="store_true", help="leave out tests that did not fail last time")
    add("--report", action="store_true", help="print the results so far, and run nothing")
    add("--serve", action="store_true", help="start everything, run no test, and wait for Ctrl-C")
    add("--namespace", default=HOME_NAMESPACE, help="another one, to run beside a second command")
    add("--env", action="append", default=[], type=variable, metavar="NAME=VALUE",
        help="set a variable for the controller, the server and the tests")  # fmt: skip
    add("--results", type=Path, default=HOME / "argo-e2e", metavar="FOLDER",
        help="gets each test's result and output (default: %(default)s)")  # fmt: skip
    add("--timeout", type=int, default=1800, metavar="SECONDS", help="for one test")
    add("--inside", action="store_true", help=argparse.SUPPRESS)
    return parser


@contextlib.contextmanager
def claimed(path: Path) -> Iterator[bool]:
    """Lock a file. It gives False if another command has done so."""
    with path.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield False
        else:
            yield True


def run(args: argparse.Namespace, tests: list[suite.Test], results: suite.Results) -> None:
    lab = Lab(Path(os.environ["KUBELAB_DIR"]))
    is_home = args.namespace == HOME_NAMESPACE

    def is_due(test: suite.Test) -> bool:
        wanted = "failed" if args.failed else None
        return (is_home or test.runs_anywhere) and results.outcome(test) == wanted

    @contextlib.contextmanager
    def started(with_server: bool) -> Iterator[dict[str, str]]:
        installed = installation.install(lab, args.tree, args.namespace, with_server)
        product = argo(args.tree) if args.argo else tiphys()
        with (
            running(product, installed, dict(args.env), results.folder),
            redirected(installed) as kubeconfig,
        ):
            variables = os.environ | TEST_VARIABLES | {"KUBECONFIG": str(kubeconfig)}
            yield variables | ({} if args.argo else database.SEE_EMPTY_TABLES) | dict(args.env)

    with claimed(lab.data / f"argo-e2e-{args.namespace}.lock") as is_free:
        if not is_free:
            raise LabError(f"another command is using the namespace {args.namespace}")
        if args.serve:
            with started(with_server=is_home):
                print(f"Serving the namespace {args.namespace}.", flush=True)
                signal.pause()
        for with_server, group in groupby(filter(is_due, tests), lambda test: test.needs_server):
            with started(with_server) as variables:
                for test in group:
                    with claimed(results.path(test, "log")) as is_mine:
                        if is_mine and is_due(test):
                            suite.run(
                                test, args.tree, args.namespace, variables, args.timeout, results
                            )


def dispatch() -> int:
    args = parser().parse_intermixed_args()
    if not args.report:
        entering.require_programs(args.tree, "argo", "e2e.test", *(ARGO_PROGRAMS * args.argo))
    tests = suite.select(args.tree, args.patterns or ["*"])
    folder = args.results.resolve() / ("argo" if args.argo else "tiphys")
    results = suite.Results(folder, {} if args.argo else suite.exceptions())
    if args.inside:
        run(args, tests, results)
        return 0
    if not (args.report or args.resume or args.failed or args.serve):
        results.forget(tests)
    if not args.report and (status := entering.enter_the_lab("lab.e2e.command")):
        return status
    return 0 if results.report(tests) else 1


if __name__ == "__main__":
    entering.main("argo-e2e", dispatch)
