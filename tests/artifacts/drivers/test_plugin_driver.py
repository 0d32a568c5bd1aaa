"""Artifact plugins, against one that gRPC's own library serves."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import grpc
import pytest

from tests.support import artifact_plugin
from tests.support.artifact_plugin import YES, Plugin, fields, serving, text
from tiphys.artifacts.errors import ArtifactError, ArtifactNotFound
from tiphys.artifacts.storage import Storage
from tiphys.spec.types.artifact import Artifact, ArtifactLocation, PluginArtifact

STORAGE = Storage(None)


@pytest.fixture
def socket(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # A socket's path must be short.
        monkeypatch.setenv("TIPHYS_ARTIFACT_PLUGINS", folder)
        Path(folder, "disk").mkdir()
        yield Path(folder, "disk/socket")


@pytest.fixture
def plugin(socket):
    with serving(socket, plugin := Plugin()):
        yield plugin
    assert {each.name for each in socket.parent.iterdir()} <= {"socket"}


@pytest.fixture
def at(tmp_path):
    def at(key, name="disk", configuration=str(tmp_path / "store"), seconds=1, **more):
        return Artifact(plugin=PluginArtifact(name, configuration, seconds, key), **more)

    (tmp_path / "store").mkdir()
    return at


@pytest.mark.parametrize("size", [0, 5 << 20])
def test_a_file_is_saved_loaded_streamed_and_deleted(plugin, at, tmp_path, size):
    (tmp_path / "file").write_bytes(content := os.urandom(size))
    STORAGE.save(tmp_path / "file", at("a/ü"))
    STORAGE.load(at("a/ü"), tmp_path / "new/loaded")
    assert (tmp_path / "new/loaded").read_bytes() == content
    assert b"".join(STORAGE.stream(at("a/ü"))) == content
    assert not STORAGE.is_directory(at("a/ü"))
    for _ in range(2):
        STORAGE.delete(at("a/ü"))
    with pytest.raises(ArtifactNotFound, match="plugin disk open stream failed: nothing at a/ü"):
        STORAGE.stream(at("a/ü"))


def test_a_folder_goes_without_its_links_to_the_outside(plugin, at, tmp_path):
    (tmp_path / "folder/deep").mkdir(parents=True)
    (tmp_path / "folder/deep/a").write_text("a")
    (tmp_path / "secret").write_text("secret")
    (tmp_path / "folder/inward").symlink_to("deep/a")
    (tmp_path / "folder/outward").symlink_to("../secret")
    STORAGE.save(tmp_path / "folder", at("f"))
    assert STORAGE.is_directory(at("f"))
    assert STORAGE.list(at("f")) == ["f/deep/a", "f/inward"]
    STORAGE.load(at("f"), tmp_path / "loaded")
    assert (tmp_path / "loaded/deep/a").read_text() == "a"


def test_the_plugin_is_told_of_the_whole_artifact(plugin, at, tmp_path):
    long = str(tmp_path) + " " * 200_000  # More than one window of HTTP/2.
    more = {"path": "/p", "mode": 0o600, "optional": True, "sub_path": "s", "recurse_mode": True}
    repository = ArtifactLocation(plugin=PluginArtifact("disk", long, 9, "other"))
    only_key = Artifact(name="n", plugin=PluginArtifact(key="k"), **more)
    for artifact in (only_key, at("k", configuration="")):
        Storage(None, repository).is_directory(artifact)
        assert fields(plugin.asked[-1].pop(5)) == {1: b"disk", 2: long.encode(), 3: 9, 4: b"k"}
    assert plugin.asked[0] == {1: b"n", 2: b"/p", 3: 0o600, 6: 1, 7: b"s", 8: 1}


def unavailable(request, context):
    yield text(1, b"half")
    context.abort(grpc.StatusCode.UNAVAILABLE, "100% down")


@pytest.mark.parametrize(
    ("method", "answers", "words"),
    [
        ("Load", lambda *_: iter([text(2, b"denied")]), "plugin disk load failed: denied"),
        ("Load", lambda *_: iter([b""]), "gave no reason"),
        ("Load", lambda *_: iter([]), "gave 0 answers"),
        ("Load", lambda *_: iter([YES]), "wrote no file or folder"),
        ("Load", lambda *_: iter([b"\xff"]), "plugin disk load failed: Error parsing"),
        ("OpenStream", unavailable, "open stream failed: 100% down"),
        ("OpenStream", lambda *_: iter([text(1, b"half"), text(3, b"lost")]), "failed: lost"),
    ],
)
def test_a_failure_never_passes_for_success_or_absence(
    socket, at, tmp_path, method, answers, words
):
    uses = {
        "Load": lambda: STORAGE.load(at("k"), tmp_path / "loaded"),
        "OpenStream": lambda: list(STORAGE.stream(at("k"))),
    }
    setattr(plugin := Plugin(), method, answers)
    with serving(socket, plugin), pytest.raises(ArtifactError, match=words) as raised:
        uses[method]()
    assert raised.type is ArtifactError


def test_a_plugin_that_ends_in_mid_stream_fails_the_download(socket, at, tmp_path):
    (tmp_path / "store/k").write_bytes(bytes(20 << 20))
    with subprocess.Popen([sys.executable, artifact_plugin.__file__, socket]) as process:
        try:
            chunks = STORAGE.stream(at("k", seconds=60))
        finally:
            process.kill()
    with pytest.raises(ArtifactError, match="open stream failed"):
        list(chunks)


def test_a_plugin_that_starts_late_is_waited_for(socket, at):
    place = at(".", seconds=60)
    answers = []
    caller = threading.Thread(target=lambda: answers.append(STORAGE.is_directory(place)))
    caller.start()
    caller.join(0.2)
    with serving(socket, Plugin()):
        caller.join()
    assert answers == [True]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("disk", "cannot connect to .*/disk/socket: No such file"),
        ("other", "does not run beside this process"),
        ("../disk", "not a valid name"),
    ],
)
def test_a_plugin_that_is_not_there_is_named(socket, at, name, words):
    with pytest.raises(ArtifactError, match=words):
        STORAGE.list(at("k", name))


def test_a_workflow_uses_a_plugin_on_one_machine(plugin, tmp_path):
    def step(name, script, **more):
        return {
            "name": name,
            "container": {"image": "busybox", "command": ["sh", "-c", script]},
        } | more

    def tiphys(*words):
        command = [sys.executable, "-m", "tiphys", "--home", tmp_path / "home", *words]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=True)

    made = {"name": "out", "path": "/tmp/out", "artifactGC": {"strategy": "OnWorkflowDeletion"}}
    given = {"artifacts": [{"name": "in", "from": "{{steps.a.outputs.artifacts.out}}"}]}
    calls = [{"name": "a", "template": "a"}, {"name": "b", "template": "b", "arguments": given}]
    templates = [
        {"name": "main", "steps": [[each] for each in calls]},
        step("a", "echo hi >/tmp/out", outputs={"artifacts": [made]}),
        step("b", "cat /tmp/in", inputs={"artifacts": [{"name": "in", "path": "/tmp/in"}]}),
    ]
    (store := tmp_path / "store").mkdir()
    repository = {"archiveLogs": True, "plugin": {"name": "disk", "configuration": str(store)}}
    patch = "containers: [{name: artifact-plugin-disk, env: [{name: A, value: b}]}]"
    objects = [
        {
            "kind": "ConfigMap",
            "metadata": {"name": "workflow-controller-configmap"},
            "data": {"artifactRepository": json.dumps(repository)},
        },
        {
            "kind": "Workflow",
            "metadata": {"name": "w"},
            "spec": {"entrypoint": "main", "templates": templates, "podSpecPatch": patch},
        },
    ]
    (tmp_path / "w.json").write_text(json.dumps(objects))
    tiphys("run", "w.json")
    assert [log.read_text() for log in store.glob("w/w-b-*/main.log")] == ["hi\n"]
    tiphys("cp", "w", "copied")
    assert len([*(tmp_path / "copied").rglob("out.tgz")]) == len([*store.rglob("out.tgz")]) == 1
    tiphys("delete", "w")
    assert not [*store.rglob("out.tgz")]
