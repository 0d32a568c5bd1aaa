"""One trial, inside the lab: TRIAL-AS-JSON [FOLDER-OF-ARGO]. It prints the sample as JSON.

Each has a namespace, an instance ID and a controller of its own.
"""

import json
import os
import secrets
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from benchmarks.cluster import meters
from benchmarks.cluster.lab import IMAGES, PROJECT
from benchmarks.cluster.loads import Loads
from benchmarks.trials import Sample, Trial, TrialFailed
from lab.api import Api, ApiError
from lab.layout import NODE_IP

_PATIENCE_SECONDS = 120
_PATIENCE_FOR_A_POD = {"real": 5, "instant": 0.1}
_NO_METADATA = {"AWS_EC2_METADATA_DISABLED": "true"}
_WEB_PORT = 9200
_BUCKET = {
    "endpoint": f"{NODE_IP}:9000",
    "bucket": "my-bucket",
    "insecure": True,
    "accessKeySecret": {"name": "s3", "key": "user"},
    "secretKeySecret": {"name": "s3", "key": "password"},
}
_RBAC = "rbac.authorization.k8s.io"
_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
# Argo's controller watches these, and Tiphys has no use for them.
_ARGOS_OWN_KINDS = ("WorkflowTaskSet", "WorkflowArtifactGCTask")


class Setting:
    """All that a trial runs in. Leaving the stack ends its processes."""

    def __init__(self, trial: Trial, stack: ExitStack) -> None:
        self.api = Api()
        self.namespace = f"bench-{secrets.token_hex(3)}"
        self.database_bytes: Callable[[], float] = lambda: 0
        self._trial = trial
        self._stack = stack
        self._log = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._make_namespace()
        if trial.place == "instant":
            self._start([sys.executable, "-m", "benchmarks.cluster.instant_node", self.namespace])

    def start_controller(self, argo: str) -> int:
        trial = self._trial
        self._install_crds()
        settings = {"instanceID": self.namespace}
        if trial.offload:
            settings["persistence"] = json.dumps(self._start_database())
        if trial.work in ("artifact", "logs"):
            settings["artifactRepository"] = json.dumps({"s3": _BUCKET})
            self._create("secrets", "s3", stringData={"user": "admin", "password": "password"})
        self._create("configmaps", "workflow-controller-configmap", data=settings)
        flags = ["--namespaced", "-n", self.namespace, "--executor-image", IMAGES[trial.subject]]
        if trial.subject == "tiphys":
            # For a profile, such as: py-spy record -o FILE --
            wrapper = shlex.split(os.environ.get("BENCHMARK_WRAPPER", ""))
            command = [*wrapper, str(Path(sys.executable).with_name("tiphys")), "controller"]
            flags += ["--health-port=0", "--metrics-port=0"]
            # Or the smaller of two sizes would never reach the database.
            always = str(trial.offload).lower()
            return self._start([*command, *flags], ALWAYS_OFFLOAD_NODE_STATUS=always)
        # A short wait suits a chain. Elsewhere it only makes Argo repeat its passes.
        requeue = "100ms" if trial.shape == "chain" or trial.work == "http" else "1s"
        command = [f"{argo}/workflow-controller", *flags, "--qps=500", "--burst=1000"]
        tuning = {"DEFAULT_REQUEUE_TIME": requeue, "ARGO_AGENT_PATCH_RATE": "100ms"}
        # `parallelism` counts no http step, so this is what limits them, as in our worker.
        tuning["ARGO_AGENT_TASK_WORKERS"] = "64"
        return self._start(command, **tuning, LEADER_ELECTION_DISABLE="true")

    def start_web_server(self) -> str:
        """Argo's agent needs its account's token as a Secret."""
        token = {"annotations": {"kubernetes.io/service-account.name": "default"}}
        kind = "kubernetes.io/service-account-token"
        name = "default.service-account-token"
        self._create("secrets", name, metadata=token | {"name": name}, type=kind)
        self._start([sys.executable, "-m", "benchmarks.cluster.web_server", str(_WEB_PORT)])
        return f"http://{NODE_IP}:{_WEB_PORT}/"

    def give_up(self, why: str) -> None:
        self._log.seek(0)
        raise TrialFailed(f"{why}. The log ends:\n{self._log.read()[-2000:].decode('latin-1')}")

    def _start(self, command: list[str], **environment: str) -> int:
        process = subprocess.Popen(
            command, env=os.environ | _NO_METADATA | environment, stdout=self._log, stderr=self._log
        )

        def notice_end(*_: object) -> None:
            if callable(earlier):
                earlier(*_)
            if process.poll() is not None:
                self.give_up(f"{command[0]} ended")

        def stop() -> None:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()

        earlier = signal.signal(signal.SIGCHLD, notice_end)
        self._stack.callback(stop)
        return process.pid

    def _create(self, plural: str, name: str, **fields: object) -> None:
        path = f"/api/v1/namespaces/{self.namespace}/{plural}"
        self.api.request("POST", path, {"metadata": {"name": name}, **fields})

    def _make_namespace(self) -> None:
        api, namespace = self.api, self.namespace
        api.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        # Argo's pods report through the API.
        binding = {
            "metadata": {"name": "steps"},
            "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": namespace}],
        }
        api.request("POST", f"/apis/{_RBAC}/v1/namespaces/{namespace}/rolebindings", binding)
        for plural in ("serviceaccounts", "configmaps"):
            next(api.watch(f"/api/v1/namespaces/{namespace}/{plural}"))

    def _install_crds(self) -> None:
        try:
            self.api.request("GET", f"{_CRDS}/workflows.argoproj.io")
        except ApiError:
            _kubectl("apply", "--server-side", "-k", f"{PROJECT}/deploy/crds")
        for kind in _ARGOS_OWN_KINDS if self._trial.subject == "argo" else ():
            plural = f"{kind.lower()}s"
            anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
            # Argo's agent reports through the status.
            version = {"name": "v1alpha1", "served": True, "storage": True}
            version["subresources"] = {"status": {}}
            spec = {
                "group": "argoproj.io",
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [version | {"schema": {"openAPIV3Schema": anything}}],
            }
            with suppress(ApiError):  # An earlier trial has made it.
                body = {"metadata": {"name": f"{plural}.argoproj.io"}, "spec": spec}
                self.api.request("POST", _CRDS, body)
        _kubectl("wait", "--for=condition=Established", "crd", "--all")

    def _start_database(self) -> dict[str, object]:
        from tests.support.sql.servers import Postgres

        if not (program := Postgres.find()):
            raise TrialFailed("offload needs PostgreSQL: run .ci/setup/50-databases.sh")
        server = Postgres(program)
        self._stack.callback(server.close)
        site = server.new_database()
        self._create("secrets", "database", stringData=site.secret)
        position = "SELECT pg_current_wal_insert_lsn() - '0/0'"
        self.database_bytes = lambda: float(server.execute(position)[0][0])
        return dict(site.settings, nodeStatusOffLoad=True)


def _kubectl(*arguments: str) -> None:
    subprocess.run(["kubectl", *arguments], check=True, stdout=subprocess.DEVNULL)


def run(trial: Trial, argo: str, stack: ExitStack) -> Sample:
    setting = Setting(trial, stack)
    signal.signal(signal.SIGALRM, lambda *_: setting.give_up("It took too long"))
    signal.alarm(int(_PATIENCE_SECONDS + trial.size * _PATIENCE_FOR_A_POD[trial.place]))
    controller = setting.start_controller(argo) if trial.has_controller else None
    url = setting.start_web_server() if trial.work == "http" else ""
    loads = Loads(setting.api, setting.namespace, trial, url)
    loads.warm_up()

    def cpu() -> Sample:
        own = {"controller": meters.cpu_seconds(controller)} if controller else {}
        return meters.cluster_cpu_seconds() | own

    written, logged = meters.api_server_totals(setting.api), setting.database_bytes()
    meters.wait_for_quiet()
    spent = cpu()
    sample = loads.run()
    if trial.shape == "beside":
        return sample
    for name, seconds in cpu().items():
        sample[f"{name} CPU ms a pod"] = 1000 * (seconds - spent[name]) / trial.size
    sample |= {name: n - written[name] for name, n in meters.api_server_totals(setting.api).items()}
    sample["MB written"] += (setting.database_bytes() - logged) / 1e6
    return sample | ({"peak MB": meters.peak_megabytes(controller)} if controller else {})


def main(trial: str, argo: str = "") -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Terminated"))
    try:
        with ExitStack() as stack:
            print(json.dumps(run(msgspec.json.decode(trial, type=Trial), argo, stack)))
    except (TrialFailed, ApiError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
