import hashlib
import os
import shutil
import subprocess

import msgspec
import pytest

from tests.support.envelope import seal
from tests.support.pods import (
    ARTIFACT,
    CONTAINER,
    PARAMETER,
    RUNNING,
    ended,
    manifest,
    reported,
    waiting,
)
from tests.support.project import PROJECT
from tiphys.pods import course
from tiphys.pods.envelope import Envelope, Used, unseal
from tiphys.pods.observed import TaskResult, Waiting
from tiphys.pods.plan import PLAN_FORMAT, Plan, Source
from tiphys.pods.report import final_report, ongoing_report
from tiphys.ports.task import Outcome
from tiphys.spec.types.artifact import Artifact
from tiphys.spec.types.cause import Cause, Reason
from tiphys.spec.types.status import Usage
from tiphys.spec.types.values import Outputs

BARE = manifest(CONTAINER)
LAUNCHED = manifest(CONTAINER + PARAMETER)
HELPED = manifest(CONTAINER + ARTIFACT)
WITH_SIDECAR = manifest("{container: {image: app}, sidecars: [{name: side, image: app}]}")
SET = manifest("""
containerSet:
  containers:
    - {name: a, image: app, command: [run], dependencies: [b]}
    - {name: b, image: app, command: [run]}
    - {name: c, image: app, command: [run]}
""")
VALUE = Envelope(parameters={"p": "v", "undeclared": "x"})
DEADLINE = {"reason": "DeadlineExceeded", "message": "past its deadline"}
PREEMPTED = {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "Preempted"}]}
NEVER = {"startedAt": "1970-01-01T00:00:00Z", "reason": "StartError"}


def final(*arguments, stored="", **options):
    return final_report(*reported(*arguments, **options), "node", TaskResult(message=stored))


@pytest.mark.parametrize(
    ("made", "states", "status", "verdict"),
    [
        (BARE, {"main": ended(2, "why")}, {}, "Failed main: Error (exit code 2): why"),
        (BARE, {"main": ended(137, reason="OOMKilled")}, {}, "Failed main: OOMKilled (exit code"),
        (BARE, {"main": ended(0)}, DEADLINE, "Failed past its deadline"),
        (BARE, {"main": ended(143)}, PREEMPTED, "Failed Preempted"),
        (
            BARE,
            {"main": ended(128, 'runc: exec: "x": executable file not found in $PATH', **NEVER)},
            {},
            'Failed main: Error (exit code 64): failed to find name in PATH: exec: "x"',
        ),
        (
            LAUNCHED,
            {"main": ended(1, Envelope("own"))},
            {},
            "Failed main: Error (exit code 1): own",
        ),
        (
            LAUNCHED,
            {"init": ended(64, Envelope(outcome=Outcome("Error", "no key"))), "main": waiting("")},
            {},
            "Error init: Error (exit code 64): no key",
        ),
        (
            HELPED,
            {"main": ended(0, Envelope()), "wait": ended(137, reason="OOMKilled")},
            {},
            "Error wait: OOMKilled (exit code 137)",
        ),
        (
            HELPED,
            {"main": ended(0, Envelope()), "wait": ended(137)},
            PREEMPTED,
            "Failed Preempted",
        ),
        (
            SET,
            {"a": ended(64, Envelope()), "b": ended(5, Envelope()), "c": ended(0, Envelope())},
            {},
            "Failed b: Error (exit code 5)",
        ),
    ],
)
def test_a_failed_pod_is_explained_in_argos_words(made, states, status, verdict):
    report = final(made, "Failed", states, status=status)
    assert f"{report.phase} {report.message}".startswith(verdict)


@pytest.mark.parametrize(
    ("state", "status", "cause"),
    [
        (ended(2, "evicted"), {}, Cause(Reason.EXITED, exit_code=2)),
        (
            ended(137, reason="OOMKilled"),
            {},
            Cause(Reason.EXITED, exit_code=137, kube_reason="OOMKilled"),
        ),
        (ended(143), DEADLINE, Cause(Reason.DEADLINE)),
        (ended(143), PREEMPTED, Cause(Reason.EVICTED)),
        (ended(143), {"reason": "Evicted", "message": "new words"}, Cause(Reason.EVICTED)),
        (ended(143), {"reason": "New", "message": "not evicted"}, Cause(Reason.OTHER)),
    ],
)
def test_a_failures_cause_comes_from_kubernetes_reasons(state, status, cause):
    assert final(BARE, "Failed", {"main": state}, status=status).cause == cause


@pytest.mark.parametrize(
    ("reason", "warning", "expected", "message"),
    [
        ("ContainerCreating", None, Reason.STARTING, "ContainerCreating"),
        ("ContainerCreating", Waiting("FailedMount", "no"), Reason.VOLUME, "ContainerCreating: no"),
        ("ErrImagePull", Waiting("FailedMount", "no"), Reason.IMAGE, "ErrImagePull"),
    ],
)
def test_a_pending_pod_says_what_it_waits_for(reason, warning, expected, message):
    pod, record = reported(BARE, "Pending", {"main": waiting(reason)})
    report = ongoing_report(pod, record, "node", "", warning)
    assert (report.cause, report.message) == (Cause(expected, kube_reason=reason), message)


def test_an_exit_alone_settles_nothing_but_the_launcher_knows():
    assert not course.is_over(*reported(BARE, "Running", {"main": ended(0)}))
    assert course.is_over(*reported(LAUNCHED, "Running", {"main": ended(0, VALUE)}))
    interrupted = ended(0, Envelope(interrupted=True))
    assert not course.is_over(*reported(LAUNCHED, "Running", {"main": interrupted}))


def test_a_step_has_one_verdict_before_and_after_its_sidecars_are_ended():
    before = reported(WITH_SIDECAR, "Running", {"main": ended(0), "side": RUNNING})
    after = reported(
        WITH_SIDECAR,
        "Failed",
        {"main": ended(0), "side": ended(143)},
        status=DEADLINE,
        annotations={"tiphys.io/ended": "leftovers"},
    )
    assert course.is_over(*before)
    assert final_report(*before, "").phase == final_report(*after, "").phase == "Succeeded"


@pytest.mark.parametrize(
    ("side", "is_stopped", "message"),
    [
        (ended(1), False, "side: Error (exit code 1)"),
        (ended(1, finishedAt="2030-01-01T00:00:05Z"), True, "side: Error (exit code 1)"),
        (ended(1), True, ""),
        (ended(137), False, ""),
        (ended(0), False, ""),
    ],
)
def test_a_sidecar_fails_its_step_only_if_it_failed_by_itself(side, is_stopped, message):
    annotations = {"tiphys.io/ended": "leftovers"} if is_stopped else {}
    report = final(
        WITH_SIDECAR, "Failed", {"main": ended(0), "side": side}, annotations=annotations
    )
    assert (report.phase, report.message) == ("Failed" if message else "Succeeded", message)


@pytest.mark.parametrize(
    ("said", "words"),
    [
        (
            r'msg="runc create failed: exec: \"x\": executable file not found in $PATH"',
            'exec: "x": executable file not found in $PATH',
        ),
        (
            'unable to start container process: exec: "/x": stat /x: no such file or directory',
            'exec: "/x": stat /x: no such file or directory',
        ),
        (r'exec: \\\"/x\\\": permission denied"', 'exec: "/x": permission denied'),
        (
            "executable file `x` not found in $PATH: No such file or directory",
            "executable file `x` not found in $PATH",
        ),
        ("executable file `/x` not found: No such file", "executable file `/x` not found"),
    ],
)
@pytest.mark.parametrize("name", ["main", "first"])
def test_a_command_that_is_found_missing_at_creation_fails_the_step(said, words, name):
    made = manifest(CONTAINER + "initContainers: [{name: first, image: app}]")
    states = {"first": ended(0), "main": waiting("PodInitializing")}
    states[name] = waiting("CreateContainerError", f"container create failed: {said}")
    pod = reported(made, "Pending", states)
    assert course.is_over(*pod)
    report = final_report(*pod, "node")
    assert report.phase == "Failed"
    assert report.message == f"{name}: Error (exit code 64): failed to find name in PATH: {words}"
    assert name != "main" or report.outputs.exit_code == "64"


def test_another_fault_at_creation_may_pass():
    states = {"main": waiting("CreateContainerError", "context deadline exceeded")}
    assert not course.is_over(*reported(BARE, "Pending", states))


def test_a_failure_ends_a_set_unless_the_rest_will_end_by_itself():
    def must_be_ended(**states):
        return course.must_be_ended(*reported(SET, "Running", {"a": RUNNING} | states))

    done, failed = ended(0, Envelope()), ended(5, Envelope())
    assert not must_be_ended(b=done, c=RUNNING)
    assert must_be_ended(b=failed, c=RUNNING)
    assert not must_be_ended(b=failed, c=done)
    assert must_be_ended(b=ended(137, reason="OOMKilled"), c=done)


def test_only_declared_outputs_are_taken_from_the_step():
    forged = Outcome("Succeeded", outputs=Outputs(artifacts=[Artifact(name="x")]))
    envelope = msgspec.structs.replace(VALUE, result="r", outcome=forged)
    outputs = final(LAUNCHED, "Succeeded", {"main": ended(0, envelope)}).outputs
    assert [(each.name, each.value) for each in outputs.parameters] == [("p", "v")]
    assert (outputs.result, outputs.artifacts, outputs.exit_code) == (None, [], "0")


@pytest.mark.parametrize("message", [seal(VALUE)[:-1], seal(VALUE)[1:], "", "tiphys1 00000000 "])
def test_a_cut_envelope_is_an_error(message):
    report = final(LAUNCHED, "Succeeded", {"main": ended(0, message)})
    assert (report.phase, "cut short" in report.message) == ("Error", True)


def test_stored_outputs_count_only_if_they_are_those_that_the_launcher_wrote():
    stored = seal(VALUE)
    states = {"main": ended(0, Envelope(stored=hashlib.sha256(stored.encode()).hexdigest()))}
    assert final(LAUNCHED, "Succeeded", states, stored=stored).outputs.parameters[0].value == "v"
    other = seal(Envelope(parameters={"p": "other"}))
    assert final(LAUNCHED, "Succeeded", states, stored=other).phase == "Error"


@pytest.mark.parametrize(("code", "phase"), [(0, "Succeeded"), (1, "Failed")])
def test_a_step_with_an_oversized_result_ends_as_its_exit_code_says(code, phase):
    made = manifest(CONTAINER + PARAMETER, captures_result=True)
    envelope = Envelope(parameters={"p": "v"}, oversized_result=9000, why_no_result="forbidden")
    report = final(made, phase, {"main": ended(code, envelope)})
    assert (report.phase, report.oversized_result, report.outputs.result) == (phase, 9000, None)
    assert report.outputs.parameters[0].value == "v"
    assert ("9000 bytes was not kept: forbidden" in report.message) == (code == 0)


@pytest.mark.parametrize(
    ("envelope", "result", "oversized"),
    [
        (Envelope(result="r", outcome=Outcome("Succeeded")), "r", 0),
        (Envelope(outcome=Outcome("Succeeded", outputs=Outputs(result="r"))), "r", 0),
        (Envelope(oversized_result=9, outcome=Outcome("Succeeded")), None, 9),
        (Envelope(outcome=Outcome("Succeeded", oversized_result=9)), None, 9),
    ],
)
def test_the_executor_gives_a_result_or_its_size(envelope, result, oversized):
    made = manifest("http: {url: 'http://service'}")
    report = final(made, "Succeeded", {"main": ended(0, envelope)})
    assert (report.outputs.result, report.oversized_result) == (result, oversized)


def test_only_a_rejection_before_the_start_is_safe_to_repeat():
    evicted = {"reason": "Evicted", "message": "low on disk"}
    assert final(BARE, "Failed", {}, status=evicted).never_ran
    assert not final(BARE, "Failed", {"main": ended(137)}, status=evicted).never_ran


def test_the_cause_of_a_wait_is_not_hidden_by_the_init_container():
    states = {"init": waiting("ErrImagePull", "no such image"), "main": waiting("PodInitializing")}
    report = ongoing_report(*reported(LAUNCHED, "Pending", states), "node", "")
    assert report.message == "ErrImagePull: no such image"


def test_resources_are_counted_in_argos_units():
    asked = "resources: {requests: {cpu: 1500m}, limits: {cpu: 4, memory: 1Gi, a.io/gpu: '2'}}"
    made = manifest(f"container: {{image: app, {asked}}}")
    used = final(made, "Succeeded", {"main": ended(0)}).resources_duration
    assert used == {"cpu": 150, "memory": 1024, "a.io/gpu": 200}


def test_the_real_launcher_reads_our_plan_and_we_read_its_envelope(tmp_path):
    if not shutil.which("go"):
        pytest.skip("needs Go: run .ci/setup/30-go.sh")
    launcher, message = tmp_path / "launcher", tmp_path / "message"
    subprocess.run([PROJECT / "launcher/build", launcher], check=True)
    value = 'é "\\ \x00\u2028' * 5000
    (tmp_path / "out").write_text(value)
    plan = Plan(
        version=PLAN_FORMAT,
        container="main",
        folder=str(tmp_path),
        message_file=str(message),
        parameters=[Source("p", str(tmp_path / "out"))],
        result=True,
    )
    environment = os.environ | {"TIPHYS_PLAN": msgspec.json.encode(plan).decode()}
    subprocess.run([launcher, "printf", r"a\377"], env=environment, check=True)
    envelope = unseal(message.read_text())
    assert envelope == Envelope(parameters={"p": value}, result="a\ufffd", used=envelope.used)
    assert envelope.used.peak_kib > 0


@pytest.mark.parametrize("made", [LAUNCHED, HELPED])
@pytest.mark.parametrize(
    ("used", "usage"),
    [
        (Used(2340, 1234, 70_000), Usage(1.23, 69 << 20, run_seconds=2.3)),
        (Used(1000, 0, 4000, True), Usage(memory_below_bytes=4 << 20, run_seconds=1)),
        (Used(999, 900, 70_000), None),
    ],
)
def test_a_step_that_ran_for_a_second_has_the_usage_of_its_main_container(made, used, usage):
    states = {"main": ended(0, Envelope(used=used))}
    if made is HELPED:
        states["wait"] = ended(0, Envelope(used=Used(9000, 9000, 900_000)))
    assert final(made, "Succeeded", states).usage == usage
