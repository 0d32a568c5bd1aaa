"""One pod in the simulator, which runs without running anything."""

import asyncio

import msgspec

from tests.support.envelope import seal
from tests.support.simulator import processes
from tests.support.simulator.objects import timestamp
from tiphys.pods import record
from tiphys.pods.envelope import Envelope

MISSING_IMAGE = "missing"


def words_of(container):
    words = container.get("command", []) + container.get("args", [])
    return dict(word.partition("=")[::2] for word in words)


def _exits_at_once(containers):
    """An init container or a sidecar does if it has `exit=N`. Other sidecars run until killed."""
    for each in containers:
        if each["name"] != "main" and "exit" in (words := words_of(each)):
            yield each, int(words["exit"])


class Life:
    """One pod, from its creation to its end."""

    def __init__(self, kubelet, pod):
        self.pod = pod  # None once it is gone.
        self.metadata = pod["metadata"]
        self.key = (self.metadata["namespace"], self.metadata["name"])
        self.run = self.record.run
        self.behaviour = self._behaviour(kubelet)
        self.is_running = self.is_over = self.is_frozen = False
        self.has_run_out = False  # Its main containers ended by themselves.
        self.is_disturbed = False  # By the cluster, and not by Tiphys.
        self.shutdown_seconds = 0  # How much of its grace period it takes when it is killed.
        self._kubelet = kubelet
        self._loop = asyncio.get_running_loop()
        self._containers = pod["spec"]["containers"]
        self._init_containers = pod["spec"].get("initContainers", [])
        self._ends = {}
        self._started = self._bound = self._deadline = None
        self._after(kubelet.random.uniform(0.01, 0.3), self._bind)

    @property
    def record(self):
        return msgspec.json.decode(self.metadata["annotations"][record.RECORD], type=record.Record)

    def _behaviour(self, kubelet):
        return kubelet.behave(self.pod)

    def see(self, pod):
        self.pod = pod
        if pod is None:
            self.is_running = False
        elif pod["metadata"].get("deletionTimestamp"):
            self._after(
                self.shutdown_seconds + self._kubelet.random.uniform(0.1, 2), self._shut_down
            )
        elif (
            self._bound and (seconds := pod["spec"].get("activeDeadlineSeconds")) != self._deadline
        ):
            self._deadline = seconds
            left = max(self._bound + seconds - self._loop.time(), 0) + self.shutdown_seconds
            message = "Pod was active on the node longer than the specified deadline"
            self._after(left + 0.5, self._kill, {"reason": "DeadlineExceeded", "message": message})

    def evict(self):
        """As the kubelet does when its node runs short."""
        self._disturb("is evicted")
        self._kill({"reason": "Evicted", "message": "The node was low on resource: memory."})

    def preempt(self):
        self._disturb("is preempted")
        why = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
        self._patch({"status": {"conditions": [why]}})
        self._kubelet.objects.delete("pods", self.key)

    def run_out_of_memory(self):
        if self.is_running:
            self._disturb("runs out of memory")
            self._end_mains(137, "OOMKilled", "")

    def freeze(self):
        """Its node is lost: nothing more is heard of it."""
        self._disturb("loses its node")
        self.is_frozen, self.is_running = True, False

    def force_delete(self, *, with_finalizers=False):
        self._disturb("is deleted by force")
        if with_finalizers:
            self._patch({"metadata": {"finalizers": None}})
        if self.pod:
            self._kubelet.objects.delete("pods", self.key, grace=0)

    def _disturb(self, how):
        self.is_disturbed = True
        self._kubelet.note(f"pod {self.key[1]} {how}")

    def _after(self, seconds, act, *arguments):
        def go():
            if self.pod and not self.is_frozen:
                act(*arguments)

        self._loop.call_later(seconds, go, context=processes.outside())

    def _patch(self, patch):
        if self.pod:
            self._kubelet.objects.patch("pods", self.key, patch)

    def _bind(self):
        if self.is_over or self.pod["metadata"].get("deletionTimestamp"):
            return
        if self._kubelet.is_full:
            self._after(1, self._bind)
            return
        self._bound = self._loop.time()
        self._patch({"spec": {"nodeName": "node"}, "status": {"startTime": timestamp()}})
        if any(each["image"] == MISSING_IMAGE for each in self._containers):
            why = {"reason": "ImagePullBackOff", "message": f'Back-off pulling "{MISSING_IMAGE}"'}
            self._report("Pending", {"waiting": why})
        else:
            self._after(self._kubelet.random.uniform(0.05, 0.7), self._start)

    def _start(self):
        if self.is_over or self.pod["metadata"].get("deletionTimestamp"):
            return
        self._started = timestamp()
        for each, code in _exits_at_once(self._init_containers + self._containers):
            self._end(each["name"], code, "Error" if code else "Completed", "")
            if code and each in self._init_containers and each.get("restartPolicy") != "Always":
                self.is_over = True
                self._report("Failed", {"waiting": {"reason": "PodInitializing"}})
                return
        self.is_running = True
        self._kubelet.on_start(self)
        if self.behaviour.seconds:
            self._report("Running", {"running": {"startedAt": self._started}})
        self._after(self.behaviour.seconds, self._run_out)

    def _run_out(self):
        if self.is_running:
            self.has_run_out = True
            _, code, output = self.behaviour
            values = {each.name: output for each in self.record.parameters}
            envelope = Envelope(parameters=values, result=output if self.record.result else None)
            self._end_mains(code, "Error" if code else "Completed", seal(envelope))

    def _end_mains(self, code, reason, message):
        self.is_running = False
        for name in self.record.mains:
            self._end(name, code, reason, message if self.record.launched else "")
        self.is_over = all(each["name"] in self._ends for each in self._containers)
        has_failed = code or any(code for _, code in _exits_at_once(self._containers))
        phase = ("Failed" if has_failed else "Succeeded") if self.is_over else "Running"
        self._report(phase, {"running": {"startedAt": self._started}})

    def _end(self, name, code, reason, message):
        times = {"startedAt": self._started, "finishedAt": timestamp()}
        end = {"exitCode": code, "reason": reason, "message": message} | times
        self._ends.setdefault(name, {"terminated": end})

    def _kill(self, why):
        if self.is_over:
            return
        self.is_running, self.is_over = False, True
        for each in self._containers if self._started else ():
            is_launched = self.record.launched and each["name"] in self.record.mains
            message = seal(Envelope(interrupted=True)) if is_launched else ""
            self._end(each["name"], 143, "Error", message)
        self._report("Failed", {"waiting": {"reason": "ContainerCreating"}}, why)

    def _shut_down(self):
        self._kill({})
        if self.pod:
            self._kubelet.objects.delete("pods", self.key, grace=0)

    def _report(self, phase, unended, why=None):
        states = {each["name"]: self._ends.get(each["name"], unended) for each in self._containers}
        statuses = [
            {"name": name, "state": state, "ready": "running" in state}
            for name, state in states.items()
        ]
        status = {"phase": phase, "podIP": "10.0.0.1", "containerStatuses": statuses}
        names = (each["name"] for each in self._init_containers)
        if ended := [{"name": n, "state": self._ends[n]} for n in names if n in self._ends]:
            status["initContainerStatuses"] = ended
        self._kubelet.note(f"pod {self.key[1]} is {phase}")
        self._patch({"status": status | (why or {})})
