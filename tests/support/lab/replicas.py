"""Controllers as processes beside the test, so that it can signal, probe and read them."""

import json
import os
import re
import signal
import subprocess
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.lab.cluster import wait_for

QUICK_ELECTION = {
    "LEADER_ELECTION_LEASE_DURATION": "6s",
    "LEADER_ELECTION_RENEW_DEADLINE": "5s",
    "LEADER_ELECTION_RETRY_PERIOD": "500ms",
}


def fetch(address):
    with urllib.request.urlopen(address, timeout=30) as response:
        return response.read().decode()


def total(text, name, **labels):
    """The sum of a metric's series that have these labels, or None if there are none."""
    wanted = f"argo_workflows_{name}"
    values = [
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        # The parser adds `_total` to a counter's name.
        if sample.name in (wanted, f"{wanted}_total") and labels.items() <= sample.labels.items()
    ]
    return sum(values) if values else None


def leader_among(replicas):
    return wait_for(lambda: next((each for each in replicas if each.leads()), None))


class Replica:
    def __init__(self, identity, arguments, environment, log):
        self.identity = identity
        self._log = log
        ports = ["--health-port=0", "--metrics-port=0"]
        with log.open("w") as stream:
            self.process = subprocess.Popen(
                ["tiphys", "controller", "--log-format=json", *ports, *arguments],
                env=os.environ | {"LEADER_ELECTION_IDENTITY": identity} | environment,
                stderr=stream,
            )
        self._ports = wait_for(lambda: self.logged("Starting"))[0]

    def lines(self):
        return [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]

    def logged(self, words):
        return [line for line in self.lines() if words in line["msg"]]

    def health(self):
        return fetch(f"http://127.0.0.1:{self._ports['health_port']}/healthz")

    def metric(self, name, /, **labels):
        text = fetch(f"http://127.0.0.1:{self._ports['metrics_port']}/metrics")
        return total(text, name, **labels)

    def megabytes(self, measure):
        """`VmRSS` is its memory now, and `VmHWM` the most so far."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{measure}:\s+(\d+)", status)[1]) * 1024 / 1e6

    def leads(self):
        return self.metric("is_leader") == 1

    def stop(self):
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()


class Replicas:
    def __init__(self, namespace, folder):
        namespace.instance_id = namespace.name
        self._namespace = namespace
        self._folder = folder
        self._started = []

    def start(self, *arguments, kubeconfig=None, identity=None, **environment):
        log = self._folder / f"replica-{len(self._started)}"
        identity = identity or log.name
        scope = ["--namespaced", "-n", self._namespace.name, "--instanceid", self._namespace.name]
        if kubeconfig:
            scope += ["--kubeconfig", str(kubeconfig)]
        flags = [*scope, "--executor-image=tiphys:lab", *arguments]
        self._started.append(Replica(identity, flags, environment, log))
        return self._started[-1]

    def stop(self):
        for replica in self._started:
            replica.stop()

    def close(self):
        self.stop()
        for replica in self._started:
            print(replica.identity, *replica.lines()[-40:], sep="\n")
        # With no controller left to release them, unfinished pods would hold the namespace.
        for pod in self._namespace.kubectl("get", "pods", "-o", "name").split():
            patch = ["patch", pod, "--type=merge", "-p", '{"metadata":{"finalizers":null}}']
            subprocess.run(["kubectl", "-n", self._namespace.name, *patch], capture_output=True)
