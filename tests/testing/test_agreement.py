"""A test fails where a run would, and depends on nothing of this machine."""

import base64
import json
import os
import signal
import tempfile
import threading
from datetime import UTC, datetime

import bcrypt
import msgspec
import pytest

from tests.support.cli import Shell, in_turn, manifest, shell, until
from tiphys.artifacts.errors import ArtifactError
from tiphys.executor.errors import StepFailed
from tiphys.executor.http import run_http
from tiphys.spec.types.template import HTTPTemplate
from tiphys.testing import Fail, Real, ScenarioError, Succeed, run_workflow

WORK = shell("work", "true")
CACHED = {"memoize": {"key": "k", "cache": {"configMap": {"name": "given"}}}}
LIMITED = {"semaphores": [{"configMapKeyRef": {"name": "given", "key": "size"}}]}
ITEMS = [{"key": "absent", "path": "file"}]
TOKEN = {"name": "Token", "valueFrom": {"secretKeyRef": {"name": "s", "key": "key"}}}
BY_FTP = {"name": "a", "path": "/a", "http": {"url": "ftp://127.0.0.1:1/a"}}
REPOSITORY = "s3: {endpoint: '127.0.0.1:1', bucket: production}"


def config_map(data=None, name="given", **metadata):
    head = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, **metadata}}
    return head | {"data": data or {"other": "1"}}


def with_container(**fields):
    return WORK | {"container": WORK["container"] | fields}


def mounting(volume, **mount):
    mounts = [{"name": "v", "mountPath": "/v", **mount}]
    return with_container(volumeMounts=mounts) | {"volumes": [{"name": "v", **volume}]}


def from_map(name, key):
    source = {"configMapKeyRef": {"name": name, "key": key}}
    return with_container(env=[{"name": "V", "valueFrom": source}])


def printed(*expressions, **arguments):
    """What the expressions give in a step that begins after an hour."""
    words = [f"{{{{={each}}}}}" for each in expressions]
    show = {"name": "show", "container": {"image": "x", "command": words}}
    flow = manifest(in_turn("work", "show"), WORK, show)
    run = run_workflow(flow, steps={"work": Succeed(duration="1h")}, **arguments)
    return run.step("show").command


@pytest.fixture
def sandbox(monkeypatch):
    monkeypatch.setenv("TIPHYS_RUNNER", "sandbox")


@pytest.mark.parametrize(
    ("template", "words"),
    [
        (WORK | {"podSpecPatch": "containers: {{workflow.name}}"}, "Error applying PodSpecPatch"),
        (with_container(volumeMounts=[{"name": "v", "mountPath": "/v"}]), "volume 'v' not found"),
        (from_map("given", "absent"), "couldn't find key absent"),
        (WORK | {"sidecars": [{"name": "main", "image": "x"}]}, "have the same name"),
        (mounting({"emptyDir": {}}, subPath="../x"), "stays inside its volume"),
        (mounting({"emptyDir": {}}, mountPath=""), "needs a mountPath"),
        (mounting({"hostPath": {"path": "data"}}), "needs an absolute path"),
        (mounting({"configMap": {"name": "given", "items": ITEMS}}), "couldn't find key absent"),
        (with_container(readinessProbe={"tcpSocket": {"port": "web"}}), "names the port 'web'"),
        (mounting({"secret": {"items": [{"key": "k", "path": "../x"}]}}), "inside its volume"),
        (WORK | {"inputs": {"artifacts": [BY_FTP]}}, "invalid URL"),
        (WORK | CACHED, "doesn't have the label"),
        (WORK | {"synchronization": LIMITED}, "must hold the semaphore's size"),
    ],
)
def test_a_step_that_could_never_start_ends_in_error(template, words):
    run = run_workflow(manifest(in_turn("work"), template), config_map())
    assert (run.step("work").phase, run.order) == ("Error", [])
    assert words in run.step("work").message


def test_retrying_such_a_step_for_ever_is_refused():
    broken = with_container(volumeMounts=[{"name": "v", "mountPath": "/v"}])
    with pytest.raises(ScenarioError, match="would go on for ever"):
        run_workflow(manifest(broken | {"retryStrategy": {"retryPolicy": "Always"}}))


def test_what_only_a_cluster_has_is_taken_to_be_there():
    no_command = {"name": "work", "container": {"image": "x"}}
    no_command["outputs"] = {"parameters": [{"name": "o", "valueFrom": {"path": "/o"}}]}
    in_database = WORK | {"synchronization": {"semaphores": [{"database": {"key": "k"}}]}}
    secret = mounting({"secret": {"secretName": "elsewhere", "items": ITEMS}})
    for template in (from_map("elsewhere", "key"), secret, no_command, in_database):
        assert run_workflow(manifest(template)).phase == "Succeeded"


@pytest.mark.parametrize(
    ("template", "words"),
    [
        (from_map("elsewhere", "key"), 'configmap "elsewhere" not found'),
        (with_container(envFrom=[{"secretRef": {"name": "s"}}]), 'secret "s" not found'),
        (mounting({"secret": {"secretName": "s"}}), 'secret "s" not found'),
        ({"name": "work", "http": {"url": "http://h", "headers": [TOKEN]}}, 'secret "s" not found'),
    ],
)
def test_a_strict_test_needs_every_config_map_and_secret(template, words):
    assert run_workflow(manifest(template)).phase == "Succeeded"
    run = run_workflow(manifest(template), strict=True)
    assert (run.phase, words in run.message) == ("Error", True)
    secret = config_map(name="s") | {"kind": "Secret", "data": {"key": "MQ=="}}
    given = secret, config_map({"key": "1"}, name="elsewhere")
    assert run_workflow(manifest(template), *given, strict=True).phase == "Succeeded"


def test_only_a_strict_test_needs_the_settings_to_list_an_artifact_plugin():
    made = {"name": "a", "path": "/a", "plugin": {"name": "vault", "key": "k"}}
    template = {"name": "a", "container": {"image": "app"}, "outputs": {"artifacts": [made]}}
    assert run_workflow(manifest(template)).phase == "Succeeded"
    assert "driver vault not found" in run_workflow(manifest(template), strict=True).message


def test_a_file_of_tests_can_be_strict_and_one_of_them_not(tmp_path):
    tiphys = Shell(tmp_path)
    flow = tiphys.write(manifest(from_map("elsewhere", "key")))
    tests = [{"name": "a", "expect": {"phase": "Error"}}, {"name": "b", "strict": False}]
    head = {"apiVersion": "tiphys.io/v1", "kind": "WorkflowTest", "files": [str(flow)]}
    (file := tmp_path / "a.test.yaml").write_text(
        json.dumps(head | {"strict": True, "tests": tests})
    )
    assert "2 passed" in tiphys("test", str(file)).stdout


@pytest.mark.parametrize(
    "http",
    [
        {"url": "http://127.0.0.1:1", "timeoutSeconds": 0},
        {"url": "http://127.0.0.1:1", "headers": [{"name": "A", "value": "a\nb"}]},
        {"url": "example"},
        {"url": "http://h:x/"},
        {"url": "http://h", "bodyFrom": {"bytes": "*"}},
    ],
)
def test_a_request_that_cannot_be_made_fails_as_in_a_run(http):
    run = run_workflow(manifest({"name": "work", "http": http}))
    with pytest.raises((ArtifactError, StepFailed)) as real:
        run_http(msgspec.convert(http, HTTPTemplate), lambda selector: b"")
    assert (run.phase, run.message) == ("Failed", str(real.value))


def test_a_workflow_that_could_not_begin_is_refused():
    with pytest.raises(ScenarioError, match="no ConfigMap absent"):
        run_workflow(manifest(WORK, artifactRepositoryRef={"configMap": "absent", "key": "k"}))
    with pytest.raises(ScenarioError, match="'Not_A_Name' is invalid"):
        run_workflow(manifest(WORK), config_map(name="Not_A_Name"))


def test_a_workflow_that_names_its_namespace_finds_only_what_is_there():
    flow = manifest(WORK | {"synchronization": LIMITED})
    size = config_map({"size": "1"}, namespace="theirs")
    assert run_workflow(flow, size).phase == "Succeeded"
    flow["metadata"]["namespace"] = "ours"
    assert "ours/given does not exist" in run_workflow(flow, size).message


def test_a_patch_can_set_the_time_limit():
    flow = manifest(WORK | {"podSpecPatch": "activeDeadlineSeconds: 60"})
    run = run_workflow(flow, steps={"work": Succeed(duration="1h")})
    assert (run.phase, run.elapsed) == ("Failed", 60)


def test_a_resume_comes_on_time_after_a_wait_for_a_lock():
    locked = {"synchronization": {"mutexes": [{"name": "m"}]}}
    both = [{"name": name, "template": name} for name in ("work", "gate")]
    gate = {"name": "gate", "suspend": {}}
    flow = manifest({"name": "main", "steps": [both]}, WORK | locked, gate | locked)
    steps = {"work": Succeed(duration=10)}
    assert run_workflow(flow, steps=steps).elapsed == 10
    assert run_workflow(flow, steps=steps | {"gate": Fail(duration=0.25)}).elapsed == 10.25


def test_expressions_read_the_virtual_clock():
    start = datetime(2020, 3, 4, 12, tzinfo=UTC)
    expressions = ("now()", "sprig.date('15:04', sprig.now())", "sprig.ago(1583323200)")
    assert printed(*expressions, start_time=start) == ["2020-03-04T13:00:00Z", "13:00", "1h0m0s"]
    scripted = {"work": Succeed(result="{{=now().Year()}}")}
    assert run_workflow(manifest(WORK), steps=scripted).step("work").result == "2026"


def test_an_expression_formats_the_time_at_which_its_workflow_was_created():
    start = datetime(2020, 12, 31, 23, 30, tzinfo=UTC)
    dates = [f"sprig.date('2006', {time})" for time in ("workflow.creationTimestamp", "now()")]
    assert printed(*dates, start_time=start) == ["2020", "2021"]


def test_random_functions_follow_the_seed():
    calls = ["uuidv4()", "randAlphaNum(20)", "randInt(0, 1000000000)", "randBytes(9)"]
    calls += ["shuffle('abcdefghijklmnop')", "encryptAES('k', 'text')", "bcrypt('word')"]
    expressions = [f"sprig.{call}" for call in calls]
    first = printed(*expressions)
    assert first == printed(*expressions, seed=0)
    assert not set(first) & set(printed(*expressions, seed=1))
    assert len(base64.b64decode(first[3])) == 9
    assert bcrypt.checkpw(b"word", first[-1].encode())


def test_a_real_run_follows_no_seed(tmp_path):
    tiphys = Shell(tmp_path)
    work = shell("work", tiphys.mark("{{=sprig.uuidv4()}}"))
    for name in "ab":
        tiphys("run", tiphys.write(manifest(work, name=name)))
    assert len(set(tiphys.marks())) == 2


def test_a_host_name_is_not_looked_up():
    assert printed("sprig.getHostByName('localhost.invalid')") == ["127.0.0.1"]


def test_a_real_step_has_a_result_that_no_step_reads(sandbox):
    run = run_workflow(manifest(shell("work", "expr 40 + 2")), steps={"work": Real(duration=5)})
    assert (run.step("work").result, run.elapsed) == ("42", 5)


def test_a_real_step_that_outlasts_its_timeout_fails(sandbox):
    run = run_workflow(manifest(shell("work", "sleep 1000", timeout="1s")), steps={"work": Real()})
    assert (run.phase, run.message, run.elapsed) == ("Failed", "Step exceeded its deadline", 1)


def test_real_steps_leave_the_repository_alone(sandbox):
    file = {"artifacts": [{"name": "f", "path": "/tmp/f"}]}
    main = in_turn("make", "use")
    main["steps"][1][0]["arguments"] = {
        "artifacts": [{"name": "f", "from": "{{steps.make.outputs.artifacts.f}}"}]
    }
    flow = manifest(
        main,
        shell("make", "echo made > /tmp/f", outputs=file),
        shell("use", "cat /tmp/f", inputs=file),
        artifactRepositoryRef={"configMap": "given", "key": "k"},
        artifactGC={"strategy": "OnWorkflowCompletion"},
    )
    run = run_workflow(flow, config_map({"k": REPOSITORY}), steps={"*": Real()})
    assert (run.phase, run.step("use").log) == ("Succeeded", "made")


def test_a_real_daemon_that_crashes_is_seen_to(sandbox):
    mounted = {"volumeMounts": [{"name": "v", "mountPath": "/v"}]}
    server = shell("server", "until [ -e /v/go ]; do sleep .05; done; echo bye; exit 3")
    client = shell("client", "touch /v/go; sleep 2")
    for each in (server, client):
        each["container"] |= mounted
    claims = [{"metadata": {"name": "v"}, "spec": {}}]
    templates = (in_turn("server", "client"), server | {"daemon": True}, client)
    run = run_workflow(manifest(*templates, volumeClaimTemplates=claims), steps={"*": Real()})
    server = run.step("server")
    assert (server.phase, server.exit_code, server.log) == ("Failed", 3, "bye")


def test_ctrl_c_ends_a_real_step_and_removes_its_home(monkeypatch, tmp_path):
    monkeypatch.setenv("TIPHYS_RUNNER", "host")
    (homes := tmp_path / "homes").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(homes))
    work = shell("work", f"touch {tmp_path}/begun; sleep 1000")

    def interrupt():
        until((tmp_path / "begun").exists)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        run_workflow(manifest(work), steps={"work": Real()})
    assert not list(homes.iterdir())
