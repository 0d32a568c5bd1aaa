"""The scheduler and the kubelet: they run pods without running anything."""

from typing import NamedTuple

import msgspec

from tests.support.simulator.life import Life, words_of
from tests.support.simulator.workers import WorkerLife
from tiphys.pods import record


class Behaviour(NamedTuple):
    seconds: float = 1
    exit_code: int = 0
    output: str = "1"


def by_arguments(pod):
    """A step's `args` say what it does: `for=30`, `exit=1`, `out=TEXT`."""
    words = words_of(next(each for each in pod["spec"]["containers"] if each["name"] == "main"))
    return Behaviour(float(words.get("for", 1)), int(words.get("exit", 0)), words.get("out", "1"))


class Kubelet:
    def __init__(self, objects, random, note):
        self.is_full = False  # No pod is given a node.
        self.objects, self.random, self.note = objects, random, note
        self.behave = by_arguments
        self.lives = {}  # Of every pod that there has been, by UID.
        self.on_start = self.on_job = lambda life: None
        self.fail = None
        objects.observers["pods"].append(self._see)

    def unended(self):
        return [life for life in self.lives.values() if life.pod and not life.is_over]

    def workers(self):
        return [life for life in self.lives.values() if isinstance(life, WorkerLife)]

    def begin(self, job):
        self.lives[job.metadata["uid"]] = job
        self.on_job(job)
        self.on_start(job)

    def _see(self, old, new):
        metadata = (new or old)["metadata"]
        if old is None and record.RECORD in metadata.get("annotations", {}):
            is_worker = msgspec.json.decode(metadata["annotations"][record.RECORD]).get("worker")
            self.lives[metadata["uid"]] = (WorkerLife if is_worker else Life)(self, new)
        elif life := self.lives.get(metadata["uid"]):
            life.see(new)
