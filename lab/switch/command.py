"""Switch from Argo to Tiphys and back while workflows run, and compare how they end.

TREE is Argo's source, with argo, workflow-controller and argoexec in its folder dist.
If the lab is not up, it is started, and taken down at the end.
"""

import argparse
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from lab.api import Json
from lab.e2e import entering
from lab.e2e.installation import kubectl
from lab.e2e.products import ARGO_PROGRAMS, tiphys_image
from lab.errors import LabError
from lab.switch import runs
from lab.switch.hold import Hold
from lab.switch.installation import HOME, NAMESPACE, install_argo
from lab.switch.observers import Observers
from lab.switch.runs import KINDS, kind_of, listed
from lab.waiting import TIMEOUT_SECONDS, wait_for


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="lab/argo-switch", description=__doc__)
    add = parser.add_argument
    add("tree", metavar="TREE", type=lambda text: Path(text).resolve())
    add("--copies", type=int, default=4, help=f"of each of {len(KINDS)} workflows (default: 4)")
    add("--no-election", action="store_true", help="run Argo as its Helm chart does by default")
    add("--inside", action="store_true", help=argparse.SUPPRESS)
    return parser


def say(text: str) -> None:
    print(f"{time.strftime('%T')} {text}", flush=True)


def differences(ended: dict[str, Json], expected: dict[str, Json]) -> Iterator[str]:
    for name, outcome in ended.items():
        wanted = expected[kind_of(name)]
        for part in sorted(outcome | wanted):
            if outcome.get(part) != wanted.get(part):
                yield f"{name}: {part} is {outcome.get(part)}, and not {wanted.get(part)}"


def not_yet_archived(names: list[str]) -> set[str]:
    items = runs.ask(f"archived-workflows?namespace={NAMESPACE}").get("items") or ()
    wanted = {name for name in names if kind_of(name) != "collected"}
    return wanted - {each["metadata"]["name"] for each in items}


def archive_and_delete(names: list[str]) -> None:
    wait_for(f"{names} to be archived", lambda: not not_yet_archived(names))
    kubectl("-n", NAMESPACE, "delete", "workflows", *names)


def faults_of_moment(names: list[str], archive: list[str], hold: Hold) -> Iterator[str]:
    """Just after a switch."""
    yield from (f"{name} is not in the archive" for name in not_yet_archived(archive))
    yield from (
        f"{n} started a step that should have waited" for n in names if hold.steps_of(n) > 1
    )


def faults_of_offload(names: list[str]) -> Iterator[str]:
    for each in listed("workflows"):
        name = each["metadata"]["name"]
        if (
            name in names
            and kind_of(name) == "offloaded"
            and not each["status"].get("offloadNodeStatusVersion")
        ):
            yield f"{name} is not offloaded, so this proves nothing of that"


def leftovers() -> list[str]:
    return [
        name
        for pod in listed("pods")
        if not (name := pod["metadata"]["name"]).startswith("probe")
        if pod["metadata"].get("finalizers")
        or pod["status"]["phase"] in ("Pending", "Running")
        or kind_of(name) == "failure"  # It has podGC.
    ]


def faults_of_switch(args: argparse.Namespace) -> Iterator[str]:
    image, hold = tiphys_image(), Hold()
    install_argo(args.tree, elects=not args.no_election)
    say("Argo runs each workflow once, with no switch.")
    runs.submit(KINDS, hold)
    expected = runs.finish(KINDS, hold)
    for kind in set(KINDS) - {"failure", "terminated", "unread"}:
        if expected[kind]["the workflow"] != "Succeeded":
            raise LabError(f"{kind} fails under Argo itself: {expected[kind]}")
    archive_and_delete(KINDS)

    of_argo = [f"{kind}-a{copy}" for copy in range(args.copies) for kind in KINDS]
    runs.submit(of_argo, hold)
    yield from faults_of_offload(of_argo)
    say(f"Switching to Tiphys, with {len(of_argo)} workflows in mid-run.")
    observers = Observers()
    subprocess.run(["tiphys", "migrate", "switch", "--image", image], check=True)
    yield from faults_of_moment(of_argo, KINDS, hold)
    # These stay in Argo's pods through both switches.
    lasting = [name for name in of_argo[len(KINDS) : 2 * len(KINDS)] if kind_of(name) != "http"]
    ended = [name for name in of_argo if name not in lasting]
    yield from differences(runs.finish(ended, hold), expected)
    archive_and_delete(ended)
    subprocess.run(["tiphys", "doctor", "--kube", "-n", NAMESPACE], check=True)

    of_tiphys = [f"{kind}-t{copy}" for copy in range(max(args.copies - 1, 1)) for kind in KINDS]
    runs.submit(of_tiphys, hold)
    yield from faults_of_offload(of_tiphys)
    say(f"Going back, with {len(of_tiphys + lasting)} workflows in mid-run.")
    with subprocess.Popen(["tiphys", "migrate", "back"]) as going_back:
        try:
            record = ("-n", HOME, "get", "configmap", "tiphys-switch", "-o=jsonpath={.data}")
            wait_for("Tiphys to wait for its http steps", lambda: "http-t0" in kubectl(*record))
            hold.release([name for name in of_tiphys if kind_of(name) == "http"])
            server = ("-n", HOME, "get", "pods", "-o=name", "-l=app.kubernetes.io/component=server")
            wait_for("the Tiphys server to stop", lambda: not kubectl(*server))
            yield from faults_of_moment(of_tiphys + lasting, ended, hold)
            yield from differences(runs.finish(of_tiphys + lasting, hold), expected)
            if going_back.wait(TIMEOUT_SECONDS):
                yield "tiphys migrate back failed"
        finally:
            going_back.terminate()
    yield from observers.faults()
    say(f"The longest of {len(observers.waits)} new steps waited {max(observers.waits):.0f} s.")
    yield from (f"{step} ran {times} times" for step, times in hold.asked.items() if times > 1)
    wait_for("the last pods to end and be released", lambda: not leftovers())


def dispatch() -> int:
    args = parser().parse_args()
    entering.require_programs(args.tree, "argo", *ARGO_PROGRAMS)
    if not args.inside:
        return entering.enter_the_lab("lab.switch.command")
    faults = 0
    for fault in faults_of_switch(args):
        faults += 1
        say(fault)
    say(f"{faults} differences from Argo's own runs")
    return bool(faults)


if __name__ == "__main__":
    entering.main("argo-switch", dispatch)
