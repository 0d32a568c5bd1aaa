"""Templates, ConfigMaps and Secrets that are given to `run` belong to that run."""

import base64
import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.bucket_stub import BucketStub
from tests.support.cli import manifest, shell, until
from tests.support.servers import web_server
from tiphys.local.ownership import FileOwnership

pytestmark = pytest.mark.slow  # Each test starts many commands.

SETTINGS = "workflow-controller-configmap"


def config_map(name, label=None, **data):
    labels = {"workflows.argoproj.io/configmap-type": label} if label else {}
    metadata = {"name": name, "labels": labels}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def secret(word):
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "s"},
        "stringData": {"k": word},
    }


def library(script, kind="WorkflowTemplate", **more):
    step = shell("main", script, **more)
    step["container"]["env"] = [
        {
            "name": "C",
            "valueFrom": {"configMapKeyRef": {"name": "c", "key": "k", "optional": True}},
        },
        {"name": "S", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k", "optional": True}}},
    ]
    return manifest(step, name="lib", kind=kind)


def user(name="w", **reference):
    workflow = manifest(shell("unused", ""), name=name)
    return workflow | {"spec": {"workflowTemplateRef": {"name": "lib", **reference}}}


def kept(cli):
    with closing(sqlite3.connect(cli.folder / "home/store.db")) as db:
        return db.execute("SELECT count(*) FROM given").fetchone()[0]


def test_a_step_can_be_debugged_in_a_run_that_has_an_estimate(cli):
    cli("apply", cli.write(library("sleep 1")))
    for name in "ab":
        cli("run", cli.write(user(name)))
    assert json.loads(cli("get", "b", "-o", "json").stdout)["status"]["estimatedDuration"]
    assert cli("debug", "b", "main", "--", "echo", "here").stdout == "here\n"
    assert "PATH=" in cli("debug", "b", "--", "env").stdout  # It is the only step.


def test_they_neither_reach_nor_replace_what_other_runs_see(cli):
    def objects(word):
        return library(cli.mark(f"{word}-$C-$S")), config_map("c", k=word), secret(word)

    cli("run", cli.write(user("a"), *objects("own")))
    assert "not found" in cli("run", cli.write(user("b")), status=2).stderr
    cli("apply", cli.write(*objects("stored")))
    cli("run", cli.write(user("b"), *objects("other")))
    cli("run", cli.write(user("c")))
    cli("resubmit", "a")
    assert cli.marks() == [f"{w}-{w}-{w}" for w in ("own", "other", "stored", "own")]
    assert cli("debug", "b", "main", "--", "sh", "-c", "echo $C-$S").stdout == "other-other\n"
    cli("delete", "a", "b")
    assert kept(cli) == 3  # The copy of `a` still has them.
    cli("delete", "--all")
    assert kept(cli) == 0


def test_settings_apply_to_their_own_run_alone(cli):
    defaults = {"spec": {"arguments": {"parameters": [{"name": "p", "value": "default"}]}}}
    step = shell("main", cli.mark("{{workflow.parameters.p}}"))
    settings = config_map(SETTINGS, workflowDefaults=json.dumps(defaults))
    cli("run", cli.write(manifest(step), settings))
    cli("run", cli.write(manifest(step, name="later")), status=2)
    cli("resubmit", "w")
    assert cli.marks() == ["default", "default"]


def test_two_runs_at_once_keep_their_own_through_a_kill(cli):
    def start(name):
        steps = [
            [{"name": "wait", "template": "wait"}],
            [
                {
                    "name": "use",
                    "templateRef": {"name": "lib", "template": "main", "clusterScope": True},
                }
            ],
        ]
        workflow = manifest(
            {"name": "main", "steps": steps}, shell("wait", cli.gate("in")), name=name
        )
        own = library(cli.mark(f"{name}-$C"), "ClusterWorkflowTemplate"), config_map("c", k=name)
        return cli.start("run", cli.write(workflow, *own, name=f"{name}.yaml"))

    killed, other = start("a"), start("b")
    until(lambda: len(cli.marks()) == 2)
    killed.kill()
    killed.wait()
    cli.open()
    cli("resume", "a")
    assert other.wait() == 0
    assert sorted(cli.marks()) == ["a-a", "b-b", "in", "in"]


def test_a_retry_has_them_and_takes_edited_ones(cli):
    script = cli.mark("$C") + '; [ "$C" = good ]'
    cli("run", cli.write(user(), library(script), config_map("c", k="bad")), status=1)
    cli("retry", "w", status=1)
    good = cli.write(config_map("c", k="good"))
    cli("retry", "w", "--file", good, "--from", "no-such-step", status=2)
    cli("retry", "w", status=1)
    cli("retry", "w", "--file", cli.write(library(cli.mark("new-$C")), config_map("c", k="good")))
    cli("resubmit", "w")
    cli("run", cli.write(user("later"), library(cli.mark("later-$C"))))
    assert cli.marks() == ["bad", "bad", "bad", "new-good", "new-good", "later-"]


def test_the_archive_keeps_them_for_as_long_as_it_keeps_the_run(cli):
    settings = config_map(SETTINGS, persistence="archive: true")
    own = library(cli.mark("$S") + "; false"), secret("own"), settings
    cli("run", cli.write(user(), *own), status=1)
    uid = cli.get()["metadata"]["uid"]
    cli("delete", "w")
    cli("archive", "retry", uid, status=1)
    cli("archive", "resubmit", uid, status=1)
    assert cli.marks() == ["own"] * 3
    cli("delete", "--all")
    archived = json.loads(cli("archive", "list", "-o", "json").stdout)
    assert kept(cli) == 3
    cli("archive", "delete", *(each["metadata"]["uid"] for each in archived))
    assert kept(cli) == 0


def test_a_semaphore_is_shared_and_each_run_has_its_own_size(cli):
    def file(name, *objects):
        lock = {"semaphores": [{"configMapKeyRef": {"name": "sizes", "key": "k"}}]}
        workflow = manifest(shell("main", cli.gate(name)), name=name, synchronization=lock)
        return cli.write(workflow, *objects, name=f"{name}.yaml")

    cli("apply", cli.write(config_map("sizes", k="1")))
    runs = [cli.start("run", file("first"))]
    until(cli.marks)
    runs.append(cli.start("run", file("roomy", config_map("sizes", k="5"))))
    until(lambda: len(cli.marks()) == 2)
    for name, objects in (("stored", []), ("tight", [config_map("sizes", k="2")])):
        runs.append(cli.start("run", file(name, *objects)))
        until(lambda: "Waiting for" in runs[-1].stderr.readline())
    assert cli.marks() == ["first", "roomy"]
    cli.open()
    assert [run.wait() for run in runs] == [0] * 4


def test_a_given_cache_adds_entries_for_its_run_and_writes_are_shared(cli):
    def workflow(name, key):
        memoize = {"key": key, "cache": {"configMap": {"name": "cache"}}}
        return manifest(shell("main", cli.mark(name), memoize=memoize), name=name)

    entry = json.dumps({"nodeID": "n", "outputs": {}, "creationTimestamp": "2020-01-01T00:00:00Z"})
    cache = config_map("cache", "Cache", seeded=entry)
    cli("run", cli.write(workflow("a", "seeded"), workflow("b", "written"), cache))
    cli("run", cli.write(workflow("c", "seeded"), workflow("d", "written")))
    assert cli.marks() == ["b", "c"]


def test_a_given_repository_and_its_secret_serve_cp_and_artifact_gc(cli):
    bucket, key = BucketStub(), {"name": "s", "key": "k"}
    output = {"name": "out", "path": f"{cli.folder}/out", "archive": {"none": {}}}
    step = shell("main", f"echo made > {output['path']}", outputs={"artifacts": [output]})
    workflow = manifest(step, artifactGC={"strategy": "OnWorkflowDeletion"})
    cli.environment["AWS_EC2_METADATA_DISABLED"] = "true"
    with web_server(bucket) as server:
        place = {"endpoint": server.url, "bucket": "bucket", "region": "r"}
        place |= {"accessKeySecret": key, "secretKeySecret": key}
        repositories = config_map("artifact-repositories", own=json.dumps({"s3": place}))
        default = {"workflows.argoproj.io/default-artifact-repository": "own"}
        repositories["metadata"]["annotations"] = default
        cli("run", cli.write(workflow, repositories, secret("password")))
        cli("run", cli.write(manifest(step, name="later")))
        assert list(bucket.objects.values()) == [b"made\n"]
        cli("cp", "w", "copy", "--path", ".")
        assert (cli.folder / "copy/out").read_text() == "made\n"
        cli("delete", "w")
    assert not bucket.objects
    stored = b"".join(path.read_bytes() for path in (cli.folder / "home").glob("store.db*"))
    assert base64.b64encode(b"password") not in stored


def test_a_server_runs_a_retry_with_them(cli):
    own = library(cli.mark("$C-$S") + "; false"), config_map("c", k="own"), secret("own")
    cli("run", cli.write(user(), *own), status=1)
    server = cli.start("server", "--port", "0")
    until(FileOwnership(cli.folder / "home").is_served)
    cli("retry", "w", "--wait", status=1)
    server.terminate()
    assert cli.marks() == ["own-own"] * 2
