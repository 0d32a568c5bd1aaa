"""An artifact plugin in real pods, and beside the server."""

import json
import shutil
import tempfile
from pathlib import Path

import grpc
import pytest
import typing_extensions

from lab.layout import KUBELAB
from tests.support import artifact_plugin
from tests.support.lab.cluster import (
    call,
    config_map,
    shell,
    skip_outside_the_lab,
    wait_for,
    workflow,
)
from tests.support.lab.served import ClusterServer, add_account

pytestmark = [pytest.mark.lab, pytest.mark.filterwarnings("ignore:Unverified HTTPS")]

RESTRICTED = {
    "runAsNonRoot": True,
    "readOnlyRootFilesystem": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    skip_outside_the_lab()
    root = tmp_path_factory.mktemp("image")
    shutil.copytree(Path(grpc.__file__).parent, root / "plugin/grpc")
    shutil.copy(typing_extensions.__file__, root / "plugin")
    shutil.copy(artifact_plugin.__file__, root / "plugin/main.py")
    image = "artifact-plugin:lab"
    settings = ["--entrypoint", "python /plugin/main.py", "--user", "4321"]
    call(KUBELAB, "image", image, "--base", "tiphys:lab", "--root", root, *settings)
    return image


@pytest.fixture
def store():
    """A folder that the plugin's containers mount at the same path."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


@pytest.fixture
def patch(namespace, replicas, store, image):
    """Start a controller whose repository is the plugin. This patch gives the plugin its store."""
    repository = {"archiveLogs": True, "plugin": {"name": "disk", "configuration": str(store)}}
    drivers = [{"name": "disk", "image": image}, {"name": "broken", "image": "busybox"}]
    namespace.apply(
        config_map(
            "workflow-controller-configmap",
            artifactRepository=json.dumps(repository),
            artifactDrivers=json.dumps(drivers),
        )
    )
    replicas.start(LEADER_ELECTION_DISABLE="true")
    mounts = [{"name": "store", "mountPath": str(store)}]
    return json.dumps(
        {
            "containers": [{"name": "artifact-plugin-disk", "volumeMounts": mounts}],
            "volumes": [{"name": "store", "hostPath": {"path": str(store)}}],
        }
    )


def test_a_plugin_serves_outputs_inputs_logs_listings_downloads_and_gc(
    namespace, patch, store, tmp_path
):
    made = [
        {"name": "file", "path": "/tmp/file"},
        {"name": "folder", "path": "/tmp/d", "archive": {"none": {}}, "plugin": {"key": "w/d/"}},
    ]
    make = shell("make", "echo one >/tmp/file; mkdir /tmp/d; echo two >/tmp/d/a")
    inputs = [
        {"name": "file", "path": "/in/file"},
        {"name": "folder", "path": "/in/d", "plugin": {"key": "w/d/"}},
        {"name": "absent", "path": "/in/no", "optional": True, "plugin": {"key": "no"}},
    ]
    read = shell("read", "cat /in/file /in/d/a", inputs={"artifacts": inputs})
    read["container"]["securityContext"] = RESTRICTED | {"runAsUser": 1234}
    source = {"artifactPaths": {"name": "all", "plugin": {"key": "w/d/"}}}
    listing = {"name": "list", "data": {"source": source, "transformation": []}}
    given = {"artifacts": [{"name": "file", "from": "{{steps.make.outputs.artifacts.file}}"}]}
    calls = [
        [{"name": "make", "template": "make"}],
        [
            {"name": "read", "template": "read", "arguments": given},
            {"name": "list", "template": "list"},
        ],
    ]
    templates = [make | {"outputs": {"artifacts": made}}, read, listing]
    collection = {"strategy": "OnWorkflowDeletion", "podSpecPatch": patch}
    main = {"name": "main", "steps": calls}
    namespace.apply(workflow("w", main, *templates, podSpecPatch=patch, artifactGC=collection))
    assert namespace.wait_for_end("w")["phase"] == "Succeeded", namespace.status("w")
    nodes = namespace.nodes("w")
    assert nodes["list"]["outputs"]["result"] == '["w/d/a"]'
    wait_for(lambda: {pod["status"]["phase"] for pod in namespace.all("pods")} == {"Succeeded"})

    token = add_account(namespace, "reader")
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as sockets,
        artifact_plugin.serving(f"{sockets}/disk/socket", artifact_plugin.Plugin()),
        ClusterServer(tmp_path, namespace, token=token, TIPHYS_ARTIFACT_PLUGINS=sockets) as server,
    ):

        def download(node, name):
            path = f"/artifact-files/{namespace.name}/workflows/w/{nodes[node]['id']}/outputs"
            return server.request("GET", f"{path}/{name}").text

        assert download("read", "main-logs") == "one\ntwo\n"
        assert download("make", "folder/a") == "two\n"

    namespace.kubectl("delete", "workflow", "w")
    assert [path for path in store.rglob("*") if path.is_file()] == []


def test_a_stopped_step_has_its_log_saved_by_the_plugin(namespace, patch, store):
    namespace.apply(workflow("w", shell("main", "echo began; sleep 600"), podSpecPatch=patch))
    namespace.wait_for_node("w", "w", "Running")
    wait_for(lambda: "began" in namespace.kubectl("logs", "w"))
    namespace.tiphys("terminate", "w")
    namespace.wait_for_end("w")
    assert (store / "w/w/main.log").read_text() == "began\n"


def test_a_plugin_that_cannot_start_ends_the_step(namespace, patch):
    given = {"name": "in", "path": "/in", "plugin": {"name": "broken", "key": "k"}}
    main = shell("main", "true", inputs={"artifacts": [given]})
    namespace.apply(workflow("w", main, podSpecPatch=patch))
    status = namespace.wait_for_end("w")
    assert (status["phase"], "broken" in status["message"]) == ("Error", True), status
