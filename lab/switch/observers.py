"""What is watched all through both switches: pods, ticks, and how long a new step waits."""

import json
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from lab.api import Api, ApiError
from lab.switch.installation import NAMESPACE

LONGEST_WAIT_SECONDS = 30
_WORKFLOWS = f"/apis/argoproj.io/v1alpha1/namespaces/{NAMESPACE}/workflows"
_CRONS = _WORKFLOWS.replace("/workflows", "/cronworkflows")
_PROBE_SECONDS = 2
# Its pod fits no node, and so costs the machine nothing.
_UNPLACED = {
    "entrypoint": "main",
    "nodeSelector": {"absent": "label"},
    "templates": [{"name": "main", "container": {"image": "busybox", "command": ["true"]}}],
}
_INSTANT = {"entrypoint": "main", "templates": [{"name": "main", "suspend": {"duration": "0"}}]}


class Observers:
    def __init__(self) -> None:
        self.waits: list[float] = []
        self._api = Api()
        self._pods = defaultdict[str, set[str]](set)  # The UIDs under each name.
        self._began = time.time()
        self._is_over = threading.Event()
        columns = '-o=jsonpath={.metadata.name} {.metadata.uid}{"\\n"}'
        command = ["kubectl", "-n", NAMESPACE, "get", "pods", "--watch", columns]
        self._watch = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        history = {"successfulJobsHistoryLimit": 1000, "failedJobsHistoryLimit": 1000}
        spec = {"schedules": ["* * * * *"], "workflowSpec": _INSTANT} | history
        self._create(_CRONS, "CronWorkflow", "tick", spec)
        self._prober = threading.Thread(target=self._probe, daemon=True)
        self._prober.start()
        threading.Thread(target=self._note_pods, daemon=True).start()

    def faults(self) -> Iterator[str]:
        """It ends the watching."""
        self._is_over.set()
        self._prober.join()
        self._watch.terminate()
        for name, uids in self._pods.items():
            # A probe is deleted at once, and Argo may replace its pod before it hears of that.
            if len(uids) > 1 and not (name.endswith("-agent") or name.startswith("probe-")):
                yield f"there were {len(uids)} pods named {name}"
        if max(self.waits) > LONGEST_WAIT_SECONDS:
            yield f"a new step waited {max(self.waits):.0f} s for its pod"
        selector = "?labelSelector=workflows.argoproj.io/cron-workflow"
        runs = json.loads(self._api.request("GET", _WORKFLOWS + selector))["items"]
        ticks = {int(each["metadata"]["name"].partition("-")[2]) // 60 for each in runs}
        # Argo takes some seconds to notice a new CronWorkflow, and to start a run.
        due = range(int(self._began + 20) // 60 + 1, int(time.time() - 20) // 60 + 1)
        print(f"There were {len(runs)} runs for {len(due)} or more ticks.")
        if len(ticks) < len(runs):
            yield "a tick had two runs"
        yield from (f"the tick of {time.ctime(each * 60)} had no run" for each in set(due) - ticks)

    def _create(self, path: str, kind: str, name: str, spec: object) -> None:
        body = {"apiVersion": "argoproj.io/v1alpha1", "kind": kind, "metadata": {"name": name}}
        self._api.request("POST", path, body | {"spec": spec})

    def _note_pods(self) -> None:
        for line in self._watch.stdout or ():
            name, uid = line.split()
            self._pods[name].add(uid)

    def _probe(self) -> None:
        while not self._is_over.wait(_PROBE_SECONDS):
            name, began = f"probe-{len(self.waits)}", time.monotonic()
            self._create(_WORKFLOWS, "Workflow", name, _UNPLACED)
            while name not in self._pods and time.monotonic() - began < 4 * LONGEST_WAIT_SECONDS:
                time.sleep(0.1)
            self.waits.append(time.monotonic() - began)
            with suppress(ApiError):
                self._api.request("DELETE", f"{_WORKFLOWS}/{name}")
