"""A whole simulated cluster: the API server, a node, replicas of the controller, and a user."""

import asyncio
import logging
from contextlib import contextmanager, suppress
from itertools import count
from random import Random

import msgspec

from tests.support.simulator import processes
from tests.support.simulator.api_server import ApiServer
from tests.support.simulator.checks import Checks, Violation, nodes_of
from tests.support.simulator.kubelet import Kubelet
from tests.support.simulator.network import Network
from tests.support.simulator.objects import Refusal
from tests.support.simulator.replicas import OWN_NAMESPACE, Replica, in_the_model
from tests.support.virtual_time import clock
from tiphys.kube.store.stored_form import read_object
from tiphys.operations.requests import RetryOptions
from tiphys.operations.retry import retry
from tiphys.spec import keys, names
from tiphys.spec.config.settings import CONFIG_MAP_NAME
from tiphys.spec.types.kinds import Workflow

NAMESPACE = "n"


def simulate(play, seed=0):
    """Run `play(cluster)` in virtual time, and return what it does. Raises Violation."""

    async def main():
        cluster = Cluster(seed)
        try:
            with cluster.hearing_the_log():
                result = await play(cluster)
                cluster.raise_violations()
                return result
        except AssertionError as error:
            error.trace = cluster.transcript()
            raise
        finally:
            for replica in cluster.replicas:
                replica.kill()

    with in_the_model(), asyncio.Runner(loop_factory=processes.ProcessLoop) as runner:
        return runner.run(main())


class Cluster:
    def __init__(self, seed):
        self.random = Random(seed)
        self.loop = asyncio.get_running_loop()
        self.trace = []
        self.log = []
        self.server = ApiServer()
        self.server.changes_behind = lambda: self.random.choice((0, 1, 3, 20))
        self.objects = self.server.objects
        self.network = Network(self.server, self.random, self.note)
        self.kubelet = Kubelet(self.objects, self.random, self.note)
        self.network.workers = self.kubelet.workers
        self.checks = Checks(self.objects, self.kubelet, self.note)
        self.replicas = []
        self.expects_exceptions = False
        self._serial = count()

    def note(self, entry):
        self.trace.append((self.loop.time(), entry))

    def transcript(self):
        return "\n".join(f"{time:9.3f} {entry}" for time, entry in self.trace)

    # The controller.

    def start_replica(self, identity=None, **options):
        if identity is None:
            identity = f"replica-{next(self._serial)}"
            self.objects.create("pods", OWN_NAMESPACE, {"metadata": {"name": identity}, "spec": {}})
        self.note(f"{identity} starts")
        self.replicas.append(Replica(self.network, identity, **options))
        return self.replicas[-1]

    def replace_replica(self, replica, *, in_its_pod=False, **options):
        """Kill it. Its container is restarted, or else its pod is replaced."""

        def start():
            if not in_its_pod:
                self.objects.delete("pods", (OWN_NAMESPACE, replica.name))
            self.start_replica(replica.name if in_its_pod else None, **options)

        if not replica.is_dead:
            self.note(f"{replica.name} is killed")
            replica.kill()
            self.later(self.random.uniform(1, 10), start)

    async def shut_down(self, replica):
        """As SIGTERM does, after which it resigns."""
        replica.main.cancel()
        await asyncio.wait([replica.main])
        replica.kill()

    def pause(self, replica, seconds):
        if not (replica.is_paused or replica.is_dead):
            self.note(f"{replica.name} is paused for {seconds:.0f} s")
            replica.pause()
            self.later(seconds, replica.resume)

    def later(self, seconds, act, *arguments):
        self.loop.call_later(seconds, act, *arguments, context=processes.outside())

    def leaders(self):
        return [replica for replica in self.replicas if replica.leads]

    @contextmanager
    def hearing_the_log(self):
        def hear(line):
            process = processes.current.get()
            if process is None or not process.is_dead:
                self.log.append(line)
                if line.levelno >= logging.WARNING:
                    self.note(f"{process and process.name} logs: {line.getMessage()}")
                if line.exc_info and not self.expects_exceptions:
                    self.checks.fail("no exception escapes", logging.Formatter().format(line))

        logger, handler = logging.getLogger("tiphys"), logging.Handler()
        handler.emit = hear
        before = logger.handlers, logger.propagate, logger.level
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.INFO)
        self.loop.set_exception_handler(
            lambda _, fault: self.checks.fail("no exception escapes", fault)
        )
        try:
            yield
        finally:
            logger.handlers, logger.propagate = before[:2]
            logger.setLevel(before[2])

    # What a user does.

    def put_config_map(self, name, data, namespace=NAMESPACE):
        with suppress(Refusal):
            self.objects.create("configmaps", namespace, {"metadata": {"name": name}})
        body = {"kind": "ConfigMap", "metadata": {"name": name}, "data": data}
        self.objects.replace("configmaps", (namespace, name), body)

    def put_template(self, name, spec):
        body = {"kind": "WorkflowTemplate", "metadata": {"name": name}, "spec": spec}
        self.objects.create("workflowtemplates", NAMESPACE, body)

    def configure(self, **settings):
        data = {name: msgspec.json.encode(value).decode() for name, value in settings.items()}
        self.put_config_map(CONFIG_MAP_NAME, data, OWN_NAMESPACE)

    def set_semaphore(self, name, size):
        """Returns what a workflow or a template must say to use it."""
        self.put_config_map(name, {"size": str(size)})
        self.checks.slots[f"{NAMESPACE}/ConfigMap/{name}/size"] = size
        return {"semaphores": [{"configMapKeyRef": {"name": name, "key": "size"}}]}

    def submit(self, name, spec, **fields):
        self.note(f"the user submits {name}")
        body = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "spec": spec}
        self.objects.create("workflows", NAMESPACE, body | {"metadata": {"name": name}} | fields)

    def delete(self, name):
        self.note(f"the user deletes {name}")
        self.objects.delete("workflows", (NAMESPACE, name))

    def edit(self, name, change):
        """Read, change and write back, in one moment. `change` may raise Refused."""
        workflow = read_object(msgspec.json.encode(self.workflow(name)), Workflow)[0]
        change(workflow)
        edited = msgspec.json.decode(msgspec.json.encode(workflow))
        self.checks.user_is_editing = True
        self.objects.replace("workflows", (NAMESPACE, name), edited)
        self.checks.user_is_editing = False

    def retry(self, name):
        """As `argo retry` does it, which deletes pods itself and knows nothing of run numbers."""

        def change(workflow):
            annotations = dict(workflow.metadata.annotations)
            removed = retry(workflow, clock(), RetryOptions()).discarded
            workflow.metadata.annotations = annotations
            self.note(f"the user retries {name}")
            for node in removed:
                key = (NAMESPACE, names.pod_name(workflow.metadata, node))
                if pod := self.objects.stored["pods"].get(key):
                    self.kubelet.lives[pod["metadata"]["uid"]].is_disturbed = True
                    self.objects.delete("pods", key)

        self.edit(name, change)

    # What a user sees.

    def workflow(self, name):
        return self.objects.get("workflows", (NAMESPACE, name))

    def status(self, name):
        return self.workflow(name).get("status", {})

    def nodes(self, name):
        return {node["displayName"]: node for node in nodes_of(self.workflow(name)).values()}

    def phase(self, name, node=None):
        return (self.nodes(name).get(node, {}) if node else self.status(name)).get("phase", "")

    def life(self, node_name):
        """The latest pod of that node."""
        lives = self.kubelet.lives.values()
        return [e for e in lives if e.metadata["annotations"][keys.NODE_NAME] == node_name][-1]

    async def wait_for(self, condition, seconds=600):
        deadline = self.loop.time() + seconds
        while not condition():
            self.raise_violations()
            assert self.loop.time() < deadline, "it never came about"
            await asyncio.sleep(0.1)

    async def settle(self, seconds=1500):
        """Wait until all has ended and been cleared up, and check what must hold then."""
        deadline = self.loop.time() + seconds
        while (left := self._unsettled()) and self.loop.time() < deadline:
            self.raise_violations()
            await asyncio.sleep(1)
        if left:
            self.checks.fail(*left)
        # The leader may have yet to hear that a workflow was deleted.
        while self.checks.locks_in(self.leaders()) and self.loop.time() < deadline:
            await asyncio.sleep(1)
        self.checks.at_rest(self.leaders())
        self.raise_violations()

    def raise_violations(self):
        for replica in self.replicas:
            if replica.main.done() and not replica.is_dead:
                self.checks.fail("no replica exits", repr(replica.main.exception()))
        if self.checks.violations:
            raise Violation(self.checks.violations[0])

    def _unsettled(self):
        if self.network.in_flight or any(each.is_paused for each in self.replicas):
            return "the faults end", "a request is on its way, or a replica is paused"
        return next(self.checks.unsettled(), None)
