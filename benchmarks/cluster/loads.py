"""The loads: workflows for any controller of Argo's CRDs, or the same pods with none."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from statistics import median

from benchmarks.cluster.held_pods import RELEASE, held
from benchmarks.trials import Sample, Trial, TrialFailed
from lab.api import Api, Json

_ARGO = "workflows.argoproj.io"
_STEP = {"image": "busybox:1", "command": ["true"]}
_PROBES = 15
_BETWEEN_PROBES_SECONDS = 0.25


class Loads:
    def __init__(self, api: Api, namespace: str, trial: Trial, url: str = "") -> None:
        """http steps ask for the `url`."""
        self._url = url
        self._api = api
        self._namespace = namespace
        self._trial = trial
        self._workflows = f"/apis/argoproj.io/v1alpha1/namespaces/{namespace}/workflows"
        self._pods = f"/api/v1/namespaces/{namespace}/pods"
        self._owner = next(api.watch(f"/api/v1/namespaces/{namespace}/configmaps"))["metadata"]
        self._numbers = count()
        # Should the lab have a real node too, it must leave these pods alone.
        self._placement = {"schedulerName": "instant"} if trial.place == "instant" else {}

    def warm_up(self) -> None:
        """One step, whose end shows that the controller and the node are ready."""
        if not self._trial.has_controller:
            self._run_bare("warm-up", 1, 1)
        else:
            self._run_workflows([self._workflow("warm-up", _chain(1))])

    def run(self) -> Sample:
        trial, began = self._trial, time.perf_counter()
        if trial.shape == "beside":
            return self._run_beside()
        if not trial.has_controller:
            self._run_bare("load", trial.size, 1 if trial.shape == "chain" else trial.parallelism)
        elif trial.shape == "many":
            names = (f"many-{n}" for n in range(trial.size // 2))
            self._run_workflows([self._workflow(name, _chain(2)) for name in names])
        else:
            main = _chain(trial.size) if trial.shape == "chain" else _fan_out(trial)
            self._run_workflows([self._workflow(trial.shape, main)])
        seconds = time.perf_counter() - began
        return {"seconds": seconds, "pods a second": trial.size / seconds}

    def _workflow(self, name: str, main: Json) -> Json:
        step: Json = {"name": "step", "container": _STEP}
        if self._trial.outputs:
            step["container"] = _STEP | {"command": ["sh", "-c", "echo done >/tmp/out"]}
            step["outputs"] = {"parameters": [{"name": "out", "valueFrom": {"path": "/tmp/out"}}]}
        if self._trial.work == "artifact":
            step["container"] = _STEP | {"command": ["sh", "-c", "echo done >/tmp/out"]}
            step["outputs"] = {"artifacts": [{"name": "out", "path": "/tmp/out"}]}
        elif self._trial.work == "logs":
            step["archiveLocation"] = {"archiveLogs": True}
        elif self._trial.work == "http":
            step = {"name": "step", "http": {"url": self._url}}
        if self._trial.reuse:
            step["metadata"] = {"annotations": {"tiphys.io/reuse-pods": "true"}}
        templates = [{"name": "main"} | main, step]
        labels = {f"{_ARGO}/controller-instanceid": self._namespace}
        return {
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "Workflow",
            "metadata": {"name": name, "labels": labels},
            "spec": {"entrypoint": "main", "templates": templates, **self._placement},
        }

    def _run_workflows(self, workflows: list[Json]) -> None:
        waiting = {workflow["metadata"]["name"] for workflow in workflows}
        with ThreadPoolExecutor(4) as pool:
            submit = partial(pool.submit, self._api.request, "POST", self._workflows)
            submissions = [submit(body) for body in workflows]
            submissions[0].result()
            for name in self._ends():
                waiting.discard(name)
                if not waiting:
                    return

    def _ends(self) -> Iterator[str]:
        for workflow in self._api.watch(self._workflows):
            name, labels = workflow["metadata"]["name"], workflow["metadata"]["labels"]
            if labels.get(f"{_ARGO}/completed") == "true":
                if labels[f"{_ARGO}/phase"] != "Succeeded":
                    stored = self._api.request("GET", f"{self._workflows}/{name}")
                    raise TrialFailed(f"{name} did not succeed: {stored[-1500:]!r}")
                yield name

    def _run_bare(self, name: str, size: int, at_once: int) -> None:
        waiting, finished, calls = list(range(size)), set(), []
        wanted = [{"name": each} | _STEP for each in ("main", "wait", "init")]
        del wanted[self._trial.containers :]
        spec = {"restartPolicy": "Never", "containers": wanted[:2], "initContainers": wanted[2:]}
        is_held = self._trial.subject == "held"

        def create() -> None:
            if waiting:
                metadata = {"name": f"{name}-{waiting.pop()}"}
                body = {"metadata": metadata, "spec": spec | self._placement}
                body = held(body, self._owner) if is_held else body
                calls.append(pool.submit(self._api.request, "POST", self._pods, body))

        with ThreadPoolExecutor(8) as pool:
            for _ in range(at_once):
                create()
            for pod in self._api.watch(self._pods, "fieldSelector=status.phase=Succeeded"):
                ended = pod["metadata"]["name"]
                if ended.startswith(name) and ended not in finished:
                    finished.add(ended)
                    create()
                    if is_held:
                        path = f"{self._pods}/{ended}"
                        calls.append(pool.submit(self._api.request, "PATCH", path, RELEASE))
                if len(finished) == size:
                    break
        for call in calls:
            call.result()

    def _run_beside(self) -> Sample:
        """Time one-step workflows alone, then once a fan-out has done a twentieth of its steps."""
        ends = self._ends()
        alone = [self._probe(ends) for _ in range(_PROBES)]
        self._api.request("POST", self._workflows, self._workflow("big", _fan_out(self._trial)))
        done = set()
        query = f"fieldSelector=status.phase=Succeeded&labelSelector={_ARGO}/workflow=big"
        for pod in self._api.watch(self._pods, query):
            done.add(pod["metadata"]["name"])
            if len(done) >= self._trial.size // 20:
                break
        beside = []
        while len(beside) < _PROBES and (taken := self._probe(ends)) is not None:
            beside.append(taken)
        if not beside:
            raise TrialFailed("the fan-out was over before one step had run beside it")
        return {"ms": median(beside), "ms alone": median(alone), "slowest ms": max(beside)}

    def _probe(self, ends: Iterator[str]) -> float | None:
        """The milliseconds that a one-step workflow takes, or None if the fan-out ends first."""
        time.sleep(_BETWEEN_PROBES_SECONDS)
        name, began = f"probe-{next(self._numbers)}", time.perf_counter()
        self._api.request("POST", self._workflows, self._workflow(name, _chain(1)))
        first = next(ended for ended in ends if ended in (name, "big"))
        return 1000 * (time.perf_counter() - began) if first == name else None


def _chain(length: int) -> Json:
    return {"steps": [[{"name": f"s{n}", "template": "step"}] for n in range(length)]}


def _fan_out(trial: Trial) -> Json:
    loop = {"name": "each", "template": "step", "withSequence": {"count": str(trial.size)}}
    return {"parallelism": trial.parallelism, "steps": [[loop]]}
