"""Metaflow's own package, which writes Argo's objects straight to the API server."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from lab.layout import KUBELAB, NODE_IP
from tests.support.lab.cluster import call, wait_for

pytestmark = [pytest.mark.lab, pytest.mark.timeout(600)]

CLOUD_METADATA = "169.254.169.254"
AWS = {
    "AWS_ACCESS_KEY_ID": "admin",
    "AWS_SECRET_ACCESS_KEY": "password",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}
IMAGE = "metaflow:lab"


def copy_metaflow(folder):
    """Steps run the client's copy, which polls a cloud's metadata and has no setting for that."""
    package = Path(find_spec("metaflow").origin).parent
    shutil.copytree(package, folder / "metaflow", ignore=shutil.ignore_patterns("__pycache__"))
    polling = [
        path for path in folder.rglob("*.py") if CLOUD_METADATA.encode() in path.read_bytes()
    ]
    assert "spot_monitor_sidecar.py" in [path.name for path in polling]
    for path in polling:
        path.write_text(path.read_text().replace(CLOUD_METADATA, "127.0.0.1:1"))


@pytest.fixture
def metaflow(namespace, tmp_path):
    """Run `argo-workflows` commands of the flow. No telemetry is set up, so none is sent."""
    copy_metaflow(tmp_path / "packages")
    (folder := tmp_path / "flow").mkdir()
    shutil.copy(Path(__file__).with_name("flows") / "squares.py", folder)
    # The Tiphys image has all that a step needs: Python, boto3, requests, bash and tar.
    call(KUBELAB, "image", IMAGE, "--base", "tiphys:lab", "--user", "0", "--workdir", "/tmp")
    variables = AWS | {"METAFLOW_SKIP_INSTALL_DEPENDENCIES": "1"}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "metaflow"}}
    namespace.apply(secret | {"stringData": variables})
    settings = {
        "USER": "tester",
        "DEFAULT_DATASTORE": "s3",
        "DATASTORE_SYSROOT_S3": f"s3://my-bucket/{namespace.name}",
        "S3_ENDPOINT_URL": f"http://{NODE_IP}:9000",
        "KUBERNETES_NAMESPACE": namespace.name,
        "KUBERNETES_CONTAINER_IMAGE": IMAGE,
        "KUBERNETES_SECRETS": "metaflow",
        "KUBERNETES_CPU": "0.05",
        "KUBERNETES_MEMORY": "64",
        "KUBERNETES_DISK": "16",
        "ARGO_WORKFLOWS_USE_SCHEDULES": "true",
    }
    environment = {name: os.environ[name] for name in ("PATH", "KUBECONFIG")} | AWS
    environment |= {f"METAFLOW_{name}": value for name, value in settings.items()}
    environment |= {"HOME": str(tmp_path), "PYTHONPATH": str(tmp_path / "packages")}

    def metaflow(*words):
        command = [sys.executable, "squares.py", "--no-pylint", "argo-workflows", *words]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stderr.strip().splitlines()[-1]

    return metaflow


def test_a_scheduled_flow_runs_its_foreach_and_its_retry(namespace, metaflow):
    metaflow("create")
    name = wait_for(lambda: namespace.all("workflows"))[0]["metadata"]["name"]
    namespace.kubectl(
        "patch", "cronworkflow", "squares", "--type=merge", "-p", "spec: {suspend: true}"
    )
    wait_for(lambda: namespace.status(name).get("finishedAt"), seconds=400)
    assert metaflow("status", f"argo-{name}") == "Succeeded", namespace.status(name)
    pods = [node for node in namespace.status(name)["nodes"].values() if node["type"] == "Pod"]
    squares = [node["phase"] for node in pods if node["templateName"] == "square"]
    assert sorted(squares) == ["Failed", "Succeeded", "Succeeded"]
    assert "total=13" in namespace.tiphys("logs", name)


def test_a_triggered_flow_is_suspended_and_terminated(namespace, metaflow, tmp_path):
    """Metaflow needs `finishedAt: null`, which the API server drops under Argo's full CRDs."""
    metaflow("create")
    namespace.kubectl("delete", "cronworkflow", "squares")
    metaflow("trigger", "--pause", "600", "--run-id-file", tmp_path / "run")
    run = (tmp_path / "run").read_text()
    name = run.removeprefix("argo-")
    namespace.wait_for_node(name, "start", "Running")
    metaflow("suspend", run)
    assert "waits to be resumed" in namespace.tiphys("why", name)
    metaflow("unsuspend", run)
    metaflow("terminate", run)
    assert "Terminate" in namespace.wait_for_end(name)["message"]
    assert metaflow("status", run) == "Failed"
