"""Plays the store, the runner and the clock for the engine, with no event loop."""

import heapq
from collections import Counter

import msgspec
from msgspec import structs

from tests.support import kubeflow
from tiphys.controller.locks.memory_table import MemoryLockTable
from tiphys.engine import effects
from tiphys.engine.locks import stored_holdings
from tiphys.engine.run import Run
from tiphys.operations.carry_on import complete_reopening
from tiphys.operations.requests import ResubmitOptions, RetryOptions
from tiphys.operations.resubmit import resubmit, reuse_results
from tiphys.operations.retry import retry
from tiphys.ports.listener import MetricSample
from tiphys.ports.locks import Claim
from tiphys.ports.runner import STEP_GONE, StepReport
from tiphys.spec.config.settings import Config
from tiphys.spec.times import to_seconds, to_timestamp
from tiphys.spec.types.artifact import S3Artifact
from tiphys.spec.types.kinds import ConfigMap, Workflow
from tiphys.spec.types.values import Outputs
from tiphys.spec.yaml.reading import decode, parse_yaml

START = to_seconds("2030-01-01T00:00:00Z")


def workflow_of(spec):
    spec = parse_yaml(spec) if isinstance(spec, str) else spec
    metadata = {"name": "w", "namespace": "n", "uid": "u", "creationTimestamp": to_timestamp(START)}
    return decode({"metadata": metadata, "spec": {"entrypoint": "main", **spec}}, Workflow)


def by_arguments(step):
    """A step's `args` say what it does: `exit=1`, `for=30`, `out=TEXT`."""
    words = dict(word.partition("=")[::2] for word in step.template.container.get("args", ()))
    return int(words.get("for", 1)), int(words.get("exit", 0)), words.get("out", "1")


class World:
    def __init__(self, spec, *, behave=by_arguments, config=None, objects=(), reloads=None):
        self.config = config or Config()
        self.behave = behave
        self.objects = objects
        self.reloads = reloads or (lambda: False)
        self.now = START
        self.steps = {}  # The request for each step that was started.
        self.reports = {}  # The present state of each step that has not been released.
        self.starts = Counter()
        self.most_at_once = 0
        self.samples = []
        self.cache = {}
        self.signing_key = b"key"
        self.table = MemoryLockTable()
        self._ends = []
        self._inbox = []
        self.run = Run(workflow_of(spec), self.config)

    @property
    def workflow(self):
        return self.run.workflow

    def node(self, name):
        return self.run.context.nodes.named(name)

    def phases(self):
        return {node.name: node.phase for node in self.workflow.status.nodes.values()}

    def play(self, seconds=None):
        """Until the workflow ends, or for that long."""
        stop = None if seconds is None else self.now + seconds
        while self._settle():
            if self.reloads():
                self.reload()
                if not self._settle():
                    break
            due = [self.ready.wake_time, self._ends[0][0] if self._ends else None, stop]
            assert any(due), f"it hangs: {self.phases()}"
            self.now = min(time for time in due if time is not None)
            if self.now == stop:
                return self
            # One at a time, so that a reload can come between any two.
            if self._ends and self._ends[0][0] == self.now:
                report = heapq.heappop(self._ends)[2]
                if getattr(self.reports.get(report.node_id), "phase", "") == "Running":
                    self._report(report)
        self.ready = self.run.finish(self.now)
        self._act()
        return self

    def edit(self, **changes):
        self.workflow.spec = structs.replace(self.workflow.spec, **changes)
        self.reload()
        return self

    def retry(self, **options):
        retry(self.workflow, self.now, RetryOptions(**options))
        return self._begin_again()

    def retry_as_kubeflow_does(self):
        rewritten, _ = kubeflow.retried(msgspec.json.decode(msgspec.json.encode(self.workflow)))
        self.run = Run(msgspec.convert(rewritten, Workflow), self.config)
        complete_reopening(self.workflow, self.now)
        return self._begin_again()

    def resubmit_memoized(self, **options):
        wish = ResubmitOptions(memoized=True, **options)
        new = resubmit(self.workflow, wish)
        new.metadata.name, new.metadata.annotations = "again", {}
        reuse_results(new, self.workflow, self.now, wish)
        self.run = Run(new, self.config)
        return self._begin_again()

    def _begin_again(self):
        # The controller would otherwise change what was chosen to run again.
        assert not complete_reopening(self.workflow, self.now)
        self.starts.clear()
        self._ends.clear()
        self.most_at_once = 0
        self.reload()
        return self

    def reload(self):
        workflow = msgspec.json.decode(msgspec.json.encode(self.workflow), type=Workflow)
        self.run = Run(workflow, self.config)
        self._inbox = list(self.reports.values())
        for holder, locks in stored_holdings(workflow).items():
            self.table.request(Claim(holder, tuple(locks)), lambda answer: None, held=True)

    def _settle(self):
        while True:
            inbox, self._inbox = self._inbox, []
            self.ready = self.run.advance(inbox, self.now)
            if self.run.fault:
                raise self.run.fault
            self._act()
            if self.ready.verdict:
                return False
            if not self._inbox:
                return True

    def _act(self):
        for lookup in self.ready.lookups:
            self._inbox.append(effects.Answer(lookup, self._look_up(lookup)))
        for effect in self.ready.effects:
            match effect:
                case effects.StartStep(step):
                    self._start(step)
                case effects.AdoptStep(key):
                    gone = StepReport(node_id=key.node_id, phase="Error", message=STEP_GONE)
                    self._inbox.append(self.reports.get(key.node_id, gone))
                case effects.StopStep(key):
                    known = self.reports.get(key.node_id)
                    is_over = known is not None and known.phase != "Running"
                    self._report(known if is_over else self._ending(key.node_id, 143, self.now))
                case effects.ReleaseStep(key):
                    self.reports.pop(key.node_id, None)
                case effects.AcquireLocks(claim):
                    self.table.request(claim, lambda answer: self._inbox.append(answer))
                case effects.ReleaseLocks(holder):
                    self.table.release(holder)
                case MetricSample():
                    self.samples.append(effect)

    def _look_up(self, lookup):
        match lookup:
            case effects.ReadCache(_, key):
                return self.cache.get(key)
            case effects.WriteCache(_, key, entry):
                self.cache[key] = msgspec.json.decode(entry, type=effects.CacheEntry)
                self.cache[key].creation_timestamp = to_timestamp(self.now)
            case effects.ReadSigningKey():
                return self.signing_key
            case effects.ReadEstimates():
                return effects.Estimates()
            case effects.ReadConfigMap(_, name) | effects.ReadTemplate(name, _):
                found = next((each for each in self.objects if each.metadata.name == name), None)
                return found if found is None or isinstance(found, ConfigMap) else found.spec
        return None

    def _start(self, step):
        if step.node_id in self.reports:
            self._inbox.append(self.reports[step.node_id])
            return
        self.starts[step.node_name] += 1
        self.steps[step.node_name] = step
        seconds, code, text = self.behave(step)
        ready = code != 64
        self._report(StepReport(node_id=step.node_id, phase="Running", ready=ready, pod_ip="::1"))
        running = sum(report.phase == "Running" for report in self.reports.values())
        self.most_at_once = max(self.most_at_once, running)
        parameters = [structs.replace(p, value=text) for p in step.template.outputs.parameters]
        place = S3Artifact(key=step.name)
        artifacts = [structs.replace(a, s3=a.s3 or place) for a in step.template.outputs.artifacts]
        outputs = Outputs(parameters, artifacts, text if step.captures_result else None, str(code))
        if code == 64:  # Its main container never started.
            outputs = None
        ending = self._ending(step.node_id, code, self.now + seconds, outputs)
        heapq.heappush(self._ends, (self.now + seconds, step.node_name, ending))

    def _ending(self, node_id, code, time, outputs=None):
        return StepReport(
            node_id=node_id,
            phase="Error" if code == 64 else "Failed" if code else "Succeeded",
            message=f"main: Error (exit code {code})" if code else "",
            outputs=outputs or Outputs(exit_code=str(code)),
            finished_at=to_timestamp(time),
        )

    def _report(self, report):
        self.reports[report.node_id] = report
        self._inbox.append(report)
