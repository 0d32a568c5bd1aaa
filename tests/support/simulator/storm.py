"""One seed: a scenario under a storm of faults, then calm, then the checks."""

import asyncio
from contextlib import suppress
from functools import lru_cache, partial

from tests.support.simulator.checks import outcome_of, owner_of, phase_of
from tests.support.simulator.cluster import NAMESPACE, simulate
from tests.support.simulator.network import CALL_FAULTS, LATEST_LANDING, WATCH_FAULTS
from tests.support.simulator.objects import Refusal
from tests.support.simulator.scenario import Scenario
from tests.support.simulator.workers import CHANNEL_FAULTS
from tests.support.virtual_time import clock
from tiphys.operations import steering
from tiphys.operations.requests import Refused

STORMS_PER_SCENARIO = 5
FIRST_SEED_WITH_WORKERS = 1_000_000

# Each is likeliest to do harm at a certain moment, so it waits for one: a call of the leader's, the
# making of a pod, or a write of a workflow.
AT_A_CALL = (
    "kill",
    "kill after a write",
    "kill during a write",
    "pause",
    "pause before a write",
    "compaction",
    "outage",
)
AT_A_POD = ("eviction", "preemption", "out of memory", "lost node", "forced deletion", "quota")
AT_A_WRITE = ("suspend", "stop", "terminate", "retry", "delete")
MISHAPS = AT_A_CALL + AT_A_POD + AT_A_WRITE
_MOST_OF_A_KIND = 3
_LONGEST_MISHAP = 10


def run_seed(seed):
    """Returns the Storm that it was. Raises Violation."""
    scenario, expected = _fault_free(seed // STORMS_PER_SCENARIO)
    return simulate(lambda cluster: Storm(cluster, scenario, expected).play(), seed)


@lru_cache(maxsize=1)
def _fault_free(number):
    scenario = Scenario(number, reuses_pods=number * STORMS_PER_SCENARIO >= FIRST_SEED_WITH_WORKERS)

    async def play(cluster):
        scenario.install(cluster)
        cluster.start_replica(elects=False)
        await asyncio.sleep(max(scenario.submit_times.values()) + 1)
        await cluster.settle()
        for name in scenario.specs:
            assert not cluster.status(name).get("message", "").startswith("invalid spec")
        return {name: outcome_of(cluster.workflow(name)) for name in scenario.specs}

    return scenario, simulate(play) if scenario.is_timeless else {}


class Storm:
    """Each seed has its own few kinds of fault, often. All at once would mask each other."""

    def __init__(self, cluster, scenario, expected):
        self.cluster, self.scenario = cluster, scenario
        self.met = cluster.network.met
        self._expected = dict(expected)
        self._random = random = cluster.random
        self._mishaps = random.sample(MISHAPS, random.randint(1, 5))

    async def play(self):
        cluster, random, network = self.cluster, self._random, self.cluster.network
        self.scenario.install(cluster)
        for _ in range(random.choice((1, 2, 2))):
            cluster.start_replica()
        await asyncio.sleep(random.choice((0, 1, 1, 5)))
        faults = random.sample(CALL_FAULTS + WATCH_FAULTS, random.randint(0, 5))
        if self.scenario.reuses_pods:
            faults += random.sample(CHANNEL_FAULTS, random.randint(0, 3))
            network.before_order = self._before_order
            cluster.kubelet.on_job = partial(self._see_job, cluster.kubelet.on_job)
        network.rates = {fault: random.choice((0.02, 0.05, 0.2)) for fault in faults}
        cluster.note(f"faults: {network.rates}, {self._mishaps}")
        network.before_sending, network.after_landing = self._before_sending, self._after_landing
        cluster.objects.observers["pods"].append(self._see_pod)
        cluster.objects.observers["workflows"].append(self._see_workflow)
        await asyncio.sleep(_LONGEST_MISHAP)
        end = random.uniform(20, 150)
        while cluster.loop.time() < end and any(cluster.checks.unsettled()):
            cluster.raise_violations()
            await asyncio.sleep(1)
        cluster.note("the faults stop")
        network.rates, self._mishaps = {}, []
        await asyncio.sleep(_LONGEST_MISHAP + 1)
        await cluster.settle()
        self._compare()
        return self

    def _compare(self):
        cluster = self.cluster
        disturbed = {owner_of(life) for life in cluster.kubelet.lives.values() if life.is_disturbed}
        for name, expected in self._expected.items():
            workflow = cluster.workflow(name)
            if workflow["metadata"]["uid"] not in disturbed:
                self.met["outcome compared"] += 1
                found = outcome_of(workflow)
                for node in sorted(expected.keys() | found.keys(), reverse=True):
                    if expected.get(node) != found.get(node):
                        detail = f"{name} {node} is {found.get(node)}, not {expected.get(node)}"
                        cluster.checks.fail("the outcome is that without faults", detail)

    def _due(self, mishaps, chance):
        for mishap in mishaps:
            is_left = mishap in self._mishaps and self.met[mishap] < _MOST_OF_A_KIND
            if is_left and self._random.random() < chance:
                self.met[mishap] += 1
                return mishap
        return None

    def _soon(self, act, mishap, subject):
        def strike():
            with suppress(Refusal, Refused):  # It does not apply any more.
                if mishap in self._mishaps:
                    return act(mishap, subject)
            self.met[mishap] -= 1
            return None

        self.cluster.later(5 * self._random.random() ** 3, strike)

    def _before_sending(self, replica, call):
        cluster = self.cluster
        if call.plural == "leases":
            return
        if call.size and self._due(["pause before a write"], 0.08):
            self._fell("pause", replica)
        if call.size and self._due(["kill during a write"], 0.08):
            call.delay = self._random.uniform(0, LATEST_LANDING)
            cluster.later(0.001, self._fell, "kill", replica)
        match self._due(("kill", "pause", "compaction", "outage"), 0.04):
            case "kill" | "pause" as mishap:
                turn = replica.turns + self._random.randint(1, 60)
                replica.before_turn[turn] = lambda: self._fell(mishap, replica)
            case "compaction":
                cluster.later(self._random.random(), cluster.server.forget_history)
            case "outage":
                cluster.network.choose_fault = lambda call: "refused"
                seconds = self._random.uniform(1, _LONGEST_MISHAP)
                cluster.later(seconds, setattr, cluster.network, "choose_fault", lambda call: None)

    def _before_order(self, replica):
        if mishap := self._due(("kill", "pause"), 0.05):
            self._fell(mishap, replica)

    def _see_job(self, check, life):
        check(life)
        if mishap := self._due(AT_A_POD, 0.15):
            self._soon(self._disturb, mishap, life.worker)

    def _after_landing(self, replica, call):
        if call.size and call.plural != "leases" and self._due(["kill after a write"], 0.08):
            self._fell("kill", replica)

    def _see_pod(self, old, new):
        life = new and old is None and self.cluster.kubelet.lives.get(new["metadata"]["uid"])
        if life and (mishap := self._due(AT_A_POD, 0.25)):
            self._soon(self._disturb, mishap, life)

    def _see_workflow(self, old, new):
        if new is not None:
            is_over = phase_of(new) in ("Failed", "Error")
            verbs = [verb for verb in AT_A_WRITE if is_over or verb != "retry"]
            if mishap := self._due(verbs, 0.6 if is_over else 0.06):
                self._soon(self._steer, mishap, new["metadata"]["name"])

    def _disturb(self, mishap, life):
        cluster = self.cluster
        if mishap == "quota":
            cluster.objects.admit = _refuse_for_quota
            cluster.later(_LONGEST_MISHAP, setattr, cluster.objects, "admit", lambda *_: None)
        elif life.pod is None:
            raise Refused("it is gone")
        elif mishap == "eviction":
            life.evict()
        elif mishap == "preemption":
            life.preempt()
        elif mishap == "out of memory":
            life.run_out_of_memory()
        elif mishap == "lost node":
            life.freeze()
            cluster.later(_LONGEST_MISHAP, life.force_delete)
        else:
            life.force_delete(with_finalizers=True)

    def _steer(self, verb, name):
        cluster = self.cluster
        if verb == "suspend":
            cluster.edit(name, steering.suspend)
            cluster.later(self._random.uniform(0, 10), self._resume, name)
        elif verb == "stop":
            cluster.edit(name, lambda workflow: steering.stop(workflow, clock()))
        elif verb == "terminate":
            cluster.edit(name, steering.terminate)
        elif verb == "retry":
            cluster.retry(name)
        else:
            cluster.delete(name)
            if self._random.random() < 0.7:
                wait = self._random.choice((0, 0.01, 1))
                cluster.later(wait, cluster.submit, name, self.scenario.specs[name])
        cluster.note(f"{verb} {name}")
        if verb != "suspend":
            self._expected.pop(name, None)

    def _resume(self, name):
        if (NAMESPACE, name) in self.cluster.objects.stored["workflows"]:
            self.cluster.note(f"resume {name}")
            self.cluster.edit(name, lambda workflow: steering.resume(workflow, clock()))

    def _fell(self, mishap, replica):
        if mishap == "kill":
            self.cluster.replace_replica(replica, in_its_pod=self._random.random() < 0.5)
        else:
            self.cluster.pause(replica, self._random.uniform(5, 60))


def _refuse_for_quota(plural, new):
    if plural in ("pods", "persistentvolumeclaims") and new["metadata"]["namespace"] == NAMESPACE:
        raise Refusal(403, "Forbidden", f"{plural} is forbidden: exceeded quota: all")
