"""The workflows of a seed, and what each of their steps does."""

import json
from random import Random

from tests.support.engine.generated import Generator
from tests.support.simulator.checks import LOCK_LABEL
from tests.support.simulator.kubelet import Behaviour
from tiphys.spec import keys

_MOST_TEMPLATES = 6
_STRATEGIES = ("OnPodSuccess", "OnPodCompletion", "OnWorkflowSuccess", "OnWorkflowCompletion")
_SEMAPHORE_SIZE = 2


class Scenario:
    def __init__(self, number, *, reuses_pods=False):
        self.number, self.reuses_pods = number, reuses_pods
        self._random = random = Random(f"scenario {number}")
        # Where nothing depends on how long things take, faults must not change the outcome.
        self.is_timeless = random.random() < 0.65
        self.settings = {
            "parallelism": random.choice((0, 0, 0, 1, 2)),
            "failedPodRestart": {"enabled": random.random() < 0.3},
            "nodeEvents": {"enabled": False},
            "workflowEvents": {"enabled": random.random() < 0.1},
        }
        self._lock_share = random.choice((0, 0.3, 0.7))
        self.specs = {f"w{n}": self._spec() for n in range(random.choice((1, 2, 2, 3)))}
        for spec in self.specs.values() if reuses_pods else ():
            spec["podMetadata"] = {"annotations": {keys.REUSE_PODS: "true"}}
        self.submit_times = {name: random.uniform(0, 10) for name in self.specs}

    def install(self, cluster):
        cluster.configure(**self.settings)
        cluster.set_semaphore("slots", _SEMAPHORE_SIZE)
        cluster.kubelet.behave = self._behave
        for name, spec in self.specs.items():
            cluster.later(self.submit_times[name], cluster.submit, name, spec)

    def _behave(self, pod):
        metadata = pod["metadata"]
        dice = Random(f"{self.number}/{metadata['annotations'][keys.NODE_NAME]}")
        seconds = dice.choice((3, 10**6) if "daemon" in metadata["labels"] else (0, 1, 2, 5, 9))
        return Behaviour(seconds, dice.choices((0, 1), (6, 1))[0], str(dice.randint(0, 3)))

    def _spec(self):
        random = self._random
        while len((spec := Generator(random.random()).spec())["templates"]) > _MOST_TEMPLATES:
            pass
        spec = json.loads(json.dumps(spec))
        for template in spec["templates"]:
            if "container" in template:
                self._furnish(template)
        if random.random() < 0.75:
            strategy = random.choices(_STRATEGIES, (4, 3, 1, 1))[0]
            spec["podGC"] = {
                "strategy": strategy,
                "deleteDelayDuration": random.choice(("0s", "5s")),
            }
        if random.random() < self._lock_share / 2:
            spec["synchronization"] = {"mutexes": [{"name": "whole"}]}
        if random.random() < 0.1:
            spec["volumeClaimTemplates"] = [{"metadata": {"name": "work"}, "spec": {}}]
        if self.is_timeless:
            make_timeless(spec)
        return spec

    def _furnish(self, template):
        random, labels = self._random, {}
        template["container"]["command"] = ["run"]
        template.pop("synchronization", None)
        if template.get("daemon"):
            labels["daemon"] = "true"
        elif random.random() < self._lock_share:
            semaphore = {"semaphores": [{"configMapKeyRef": {"name": "slots", "key": "size"}}]}
            template["synchronization"], labels[LOCK_LABEL] = random.choice(
                (({"mutexes": [{"name": "a"}]}, "a-1"), (semaphore, f"slots-{_SEMAPHORE_SIZE}"))
            )
        if random.random() < 0.1:
            template["sidecars"] = [{"name": "side", "image": "x", "command": ["serve"]}]
        template["metadata"] = {"labels": labels}


def make_timeless(spec):
    spec.pop("activeDeadlineSeconds", None)
    holders = [spec]
    for template in spec["templates"]:
        for field in ("timeout", "failFast", "memoize", "daemon"):
            template.pop(field, None)
        template.get("metadata", {}).get("labels", {}).pop("daemon", None)
        holders += template.get("dag", {}).get("tasks", [])
        holders += [step for group in template.get("steps", ()) for step in group]
    for holder in holders:
        # A phase that passes quickly may never be seen.
        if "Running" in holder.get("hooks", {}).get("h", {}).get("expression", ""):
            del holder["hooks"]["h"]
