"""What must hold in every run, judged only by what the API server and the kubelet saw."""

from collections import Counter

import msgspec

from tiphys.kube.store.stored_form import read_object
from tiphys.pods import record
from tiphys.ports.runner import STEP_GONE
from tiphys.spec import keys
from tiphys.spec.types.kinds import Workflow
from tiphys.spec.types.status import COMPLETED, FINISHED

LOCK_LABEL = "lock"  # On the pod of a step that runs under a lock: its name and its limit.
_CUT_SHORT = ("deadline", "timeout", "shutdown", "Stopped", "stopped")


class Violation(AssertionError):
    """The message begins with the name of the rule that was broken."""


def nodes_of(workflow):
    status = workflow.get("status")
    if not isinstance(status, dict):
        return {}
    if "compressedNodes" in status:
        whole = read_object(msgspec.json.encode(workflow), Workflow)[0]
        return msgspec.to_builtins(whole.status.nodes)
    nodes = status.get("nodes")
    return nodes if isinstance(nodes, dict) else {}


def phase_of(workflow):
    return (workflow.get("status") or {}).get("phase", "")


def outcome_of(workflow):
    """All that must be the same with faults as without."""
    nodes = nodes_of(workflow).values()
    parts = ("phase", "inputs", "outputs")
    return {"": phase_of(workflow)} | {n["name"]: [n.get(part) for part in parts] for n in nodes}


def owner_of(life):
    return life.metadata["ownerReferences"][0]["uid"]


class Checks:
    def __init__(self, objects, kubelet, note):
        self.violations = []
        self.user_is_editing = False
        self.slots = {}  # The size of each semaphore, by its name in a status.
        self._objects, self._kubelet, self._note = objects, kubelet, note
        self._workflows = {}  # Those that exist, by UID.
        self._lives = {}  # By the workflow's UID and the node's ID.
        self._holders = {}  # Of each lock, by the workflow's UID.
        objects.observers["workflows"].append(self._see_workflow)
        objects.observers["pods"].append(self._see_pod)
        kubelet.on_start, kubelet.on_job, kubelet.fail = self._see_start, self._see_life, self.fail

    def fail(self, rule, detail):
        self.violations.append(f"{rule}: {detail}")
        self._note(f"VIOLATION {rule}: {detail}")

    def unsettled(self):
        """What keeps the cluster from being at rest."""
        for workflow in self._workflows.values():
            name, labels = workflow["metadata"]["name"], workflow["metadata"].get("labels", {})
            if phase_of(workflow) not in COMPLETED or labels.get(keys.COMPLETED) != "true":
                waiting = [
                    n["name"] for n in nodes_of(workflow).values() if n["phase"] not in FINISHED
                ]
                yield "every workflow ends", f"{name} is {phase_of(workflow)} at {waiting}"
            elif workflow["metadata"].get("deletionTimestamp"):
                yield "no finalizer is left", f"workflow {name}"
        for life in self._kubelet.lives.values():
            metadata = life.pod["metadata"] if life.pod else {}
            if metadata.get("finalizers"):
                yield "no finalizer is left", f"pod {life.key[1]}"
            elif life.pod and not life.is_over and not life.is_frozen:
                yield "no pod is left running", life.key[1]
            elif record.STATE in metadata.get("labels", {}) and not life.is_frozen:
                yield "podGC is carried out", life.key[1]

    def at_rest(self, leaders):
        for workflow in self._workflows.values():
            if held := workflow["status"].get("synchronization"):
                self.fail("no lock is left", held)
            for node in nodes_of(workflow).values():
                if node.get("phase") not in FINISHED:
                    self.fail("every node ends", node["name"])
        for line in self.locks_in(leaders):
            self.fail("no lock is left", line)

    def locks_in(self, leaders):
        gauges = ("argo_workflows_locks_held", "argo_workflows_locks_pending")
        texts = (leader.metrics.render().decode() for leader in leaders)
        return [line for text in texts for line in text.splitlines() if line.startswith(gauges)]

    def _see_pod(self, old, new):
        life = self._kubelet.lives.get((new or old)["metadata"]["uid"])
        if old is None and life is not None and not life.record.worker:
            self._see_life(life)

    def _see_life(self, life):
        if owner_of(life) not in self._workflows:
            return
        node_id = life.metadata["annotations"][keys.NODE_ID]
        lives = self._lives.setdefault((owner_of(life), node_id), [])
        earlier = [each for each in lives if each.run == life.run]
        # Once someone else has deleted a pod, nothing can keep its name taken.
        # A worker needs no name for that, so nothing excuses it.
        if earlier and (hasattr(life, "job") or not any(each.is_disturbed for each in earlier)):
            self.fail("one pod for each attempt", life.key[1])
        node = nodes_of(self._workflows[owner_of(life)]).get(node_id, {})
        if node.get("phase") == "Succeeded" and life.run > max(
            (each.run for each in lives), default=life.run
        ):
            self.fail("no finished step runs again", life.key[1])
        lives.append(life)

    def _see_start(self, life):
        is_step = keys.NODE_ID in life.metadata["annotations"]
        if is_step and (lock := life.metadata["labels"].get(LOCK_LABEL)):
            sharers = [
                each.key[1]
                for each in self._kubelet.lives.values()
                if each.is_running
                and each.metadata["labels"].get(LOCK_LABEL) == lock
                and self._is_awaited(each)
            ]
            if len(sharers) > int(lock.rpartition("-")[2]):
                self.fail("no lock is over its limit", f"{sharers} run under {lock}")

    def _is_awaited(self, life):
        """Otherwise the step has been given up, and its pod is only on its way out."""
        workflow = self._workflows.get(owner_of(life))
        if workflow is None or life.is_disturbed:
            return False
        run = workflow["metadata"].get("annotations", {}).get(keys.RUN_NUMBER, "1")
        node = nodes_of(workflow).get(life.metadata["annotations"].get(keys.NODE_ID))
        return int(run) == life.run and node is not None and node["phase"] not in FINISHED

    def _see_workflow(self, old, new):
        uid = (new or old)["metadata"]["uid"]
        if new is None:
            del self._workflows[uid]
            self._holders.pop(uid, None)
            return
        self._workflows[uid] = new
        if old is None:
            return
        self._count_holders(uid, new)
        before, after = nodes_of(old), nodes_of(new)
        if self.user_is_editing:
            return
        if new["spec"] != old["spec"]:
            self.fail("no edit is lost", new["metadata"]["name"])
        if phase_of(old) in COMPLETED and phase_of(new) != phase_of(old):
            self.fail("what has finished stays so", new["metadata"]["name"])
        # After `argo retry`, the controller's first write reopens the hooks and daemons.
        is_reopening = not phase_of(old) and not phase_of(new)
        for node_id, node in before.items():
            if is_reopening and (".hooks." in node["name"] or "podIP" in node):
                continue
            if node["phase"] in FINISHED and after.get(node_id, {}).get("phase") != node["phase"]:
                self.fail("what has finished stays so", node["name"])
        for node_id, node in after.items():
            if node["phase"] != before.get(node_id, {}).get("phase"):
                self._note(f"node {node['name']} is {node['phase']} {node.get('message', '')}")
                if node["phase"] in COMPLETED and node.get("type") == "Pod":
                    self._judge(node, self._lives.get((uid, node_id), []), uid)

    def _judge(self, node, lives, uid):
        message, outputs = node.get("message", ""), node.get("outputs", {})
        # A step that never ran may have been on its way to a worker.
        suspects = lives or [each for each in self._kubelet.workers() if owner_of(each) == uid]
        if any(life.is_disturbed for life in suspects):
            return
        if STEP_GONE in message:
            self.fail("no step is called deleted unless it was", node["name"])
        elif lives and lives[-1].has_run_out and not any(word in message for word in _CUT_SHORT):
            _, code, output = lives[-1].behaviour
            # A daemon that is no longer needed succeeds, whether or not it was seen to run.
            is_daemon = "podIP" in node or "daemon" in lives[-1].metadata["labels"]
            found = {each.get("value") for each in outputs.get("parameters", ())}
            is_hit = node.get("memoizationStatus", {}).get("hit")
            if not (is_daemon or is_hit) and (
                outputs.get("exitCode") != str(code) or found - {output}
            ):
                self.fail("no result is lost", f"{node['name']} has {outputs}: {message}")

    def _count_holders(self, uid, workflow):
        status = workflow.get("status")
        held = status.get("synchronization", {}) if isinstance(status, dict) else {}
        counts = Counter(each["mutex"] for each in held.get("mutex", {}).get("holding", ()))
        for each in held.get("semaphore", {}).get("holding", ()):
            counts[each["semaphore"]] += len(each["holders"])
        gained = counts - self._holders.pop(uid, Counter())
        if counts:
            self._holders[uid] = counts
        for lock in gained:
            total = sum(each[lock] for each in self._holders.values())
            if total > self.slots.get(lock, 1):
                self.fail("no lock is over its limit", f"{total} hold {lock}")
