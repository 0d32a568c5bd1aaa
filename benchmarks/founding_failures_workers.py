"""Steps that share pods, while the leader is killed and workers are deleted under them."""

import asyncio
import json
import os
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.founding_failures_fan_out import has_own_output, steps_of, wait_for_workflows
from tests.support.lab.cluster import shell, workflow
from tests.support.lab.replicas import QUICK_ELECTION, leader_among
from tiphys.kube.store.store import KubeStore
from tiphys.spec import keys
from tiphys.spec.types.kinds import Workflow

STEPS = 2000
KILLS, DELETIONS = 10, 5
_FAULTS = ["kill", "kill", "delete"] * DELETIONS


def _counted(name, folder):
    """Each attempt adds a line to one file of the node."""
    script = 'echo "$0" >>/effects/log; echo {{inputs.parameters.i}} >/tmp/o'
    step = shell(
        "step",
        script,
        inputs={"parameters": [{"name": "i"}]},
        outputs={"parameters": [{"name": "o", "valueFrom": {"path": "/tmp/o"}}]},
        retryStrategy={"limit": 3, "retryPolicy": "Always"},
    )
    step["container"] |= {
        "args": ["{{node.name}}"],
        "volumeMounts": [{"name": "effects", "mountPath": "/effects"}],
    }
    call = {
        "name": "s",
        "template": "step",
        "arguments": {"parameters": [{"name": "i", "value": "{{item}}"}]},
        "withSequence": {"count": str(STEPS)},
    }
    written = workflow(
        name,
        {"name": "main", "steps": [[call]]},
        step,
        parallelism=20,
        podGC={"strategy": "OnPodCompletion"},
        volumes=[{"name": "effects", "hostPath": {"path": folder}}],
        synchronization={"mutexes": [{"name": "turn"}]},
    )
    written["metadata"]["annotations"] = {keys.REUSE_PODS: "true"}
    return written


def _delete_a_worker(namespace, *, is_abrupt):
    """False if none runs now."""
    running = ("-l", "tiphys.io/worker", "--field-selector=status.phase=Running", "-o", "json")
    pods = json.loads(namespace.kubectl("get", "pods", *running))["items"]
    for pod in pods:
        if "deletionTimestamp" not in pod["metadata"]:
            how = ["--force", "--grace-period=0"] if is_abrupt else []
            words = ["delete", "pod", pod["metadata"]["name"], "--wait=false", *how]
            return subprocess.run(["kubectl", "-n", namespace.name, *words]).returncode == 0
    return False


async def workers(client, namespace, replicas, proxy, workflows):
    began, total = time.monotonic(), workflows * STEPS
    names = [f"w{number}" for number in range(workflows)]
    pair, endings, deleted = [replicas.start(**QUICK_ELECTION) for _ in range(2)], [], 0
    with tempfile.TemporaryDirectory(dir=os.environ["KUBELAB_DIR"]) as folder:
        log = Path(folder, "log")
        log.touch()
        namespace.apply(*(_counted(name, folder) for name in names))
        async with asyncio.timeout(3600):
            for number, fault in enumerate(_FAULTS, 1):
                while (done := log.read_bytes().count(b"\n")) < total * number / (len(_FAULTS) + 1):
                    await asyncio.sleep(0.1)
                print(f"{time.monotonic() - began:4.0f} s: {done} effects, {fault}", flush=True)
                if fault == "delete":
                    while not _delete_a_worker(namespace, is_abrupt=deleted % 2):
                        await asyncio.sleep(0.5)
                    deleted += 1
                    continue
                leader = leader_among(pair)
                leader.process.kill()
                endings.append(leader.process.wait())
                pair.remove(leader)
                pair.append(replicas.start(**QUICK_ELECTION))
            await wait_for_workflows(client, namespace.name)
        seconds, effects = time.monotonic() - began, Counter(log.read_text().splitlines())

    stored = [await KubeStore(client).get(Workflow, namespace.name, name) for name in names]
    attempts = steps_of(stored)
    succeeded = sum(each.status.phase == "Succeeded" for each in stored)
    right = sum(has_own_output(each) and effects[each.name] == 1 for each in attempts)
    lost = Counter(each.message for each in attempts if each.phase != "Succeeded")
    repeated = sum(count > 1 for count in effects.values())
    strangers = len(effects.keys() - {each.name for each in attempts})
    killed = endings.count(-signal.SIGKILL)
    return [
        ("workflows that succeeded", f"{succeeded} in {seconds:.0f} s", succeeded == workflows),
        ("leaders killed", killed, killed == KILLS),
        ("workers deleted", deleted, deleted == DELETIONS),
        ("steps with one effect and their own output", f"{right} of {total}", right == total),
        ("attempts that were lost with a worker", dict(lost), lost.total() <= deleted),
        ("attempts with more than one effect", repeated, not repeated),
        ("effects of no attempt", strangers, not strangers),
    ]
