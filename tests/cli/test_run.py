import json
import os
import pty
import re
import signal
import subprocess
import sys
import termios

import pytest

from tests.support.cli import in_turn, manifest, shell, until

HELLO = manifest(
    shell("main", "echo hello {{workflow.parameters.who}}"),
    arguments={"parameters": [{"name": "who", "value": "you"}]},
)


def test_data_goes_to_stdout_and_plain_progress_to_stderr(cli):
    done = cli(
        "run", cli.write(HELLO), "-p", "who=all", "--name", "mine", "-n", "team", "-o", "json"
    )
    assert json.loads(done.stdout)["status"]["phase"] == "Succeeded"
    assert re.search(r"^[\d:]+ Succeeded mine", done.stderr, re.M)
    assert "\x1b" not in done.stderr
    assert cli("-n", "team", "logs", "@latest").stdout == "mine: hello all\n"
    assert "already exists" in cli("run", "w.yaml", "--name", "mine", "-n", "team", status=2).stderr


def test_one_step_imports_nothing_heavy(cli):
    command = [sys.executable, "-X", "importtime", "-m", "tiphys", "run", cli.write(HELLO)]
    done = subprocess.run(
        command, cwd=cli.folder, env=cli.environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    imported = set(re.findall(r"^import time:.*\| +([\w.]+)$", done.stderr, re.M))
    assert "tiphys.engine.run" in imported
    heavy = {
        "aiohttp",
        "sqlalchemy",
        "prometheus_client",
        "opentelemetry",
        "rich",
        "tiphys.artifacts.storage",
        "tiphys.controller.housekeeping",
        "tiphys.local.cache",
        "tiphys.local.project.consent",
        "tiphys.spec.hera.loader",
        "obstore",
        "boto3",
        "re2",
        "urllib.request",
    }
    assert not imported & {*heavy, "tiphys.kube", "tiphys.server", "tiphys.sql"}


def test_files_may_hold_all_that_several_workflows_need(cli):
    settings = {"workflowDefaults": "metadata: {labels: {site: here}}"}
    step = shell("say", "echo $WORD $TOKEN")
    step["container"]["env"] = [
        {"name": "WORD", "valueFrom": {"configMapKeyRef": {"name": "words", "key": "k"}}},
        {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "token", "key": "k"}}},
    ]
    users = [
        manifest(step, name=name) | {"spec": {"workflowTemplateRef": {"name": "t"}}}
        for name in "ab"
    ]
    file = cli.write(
        *users,
        manifest(step, name="t", kind="WorkflowTemplate"),
        {
            "kind": "ConfigMap",
            "metadata": {"name": "workflow-controller-configmap"},
            "data": settings,
        },
        {"kind": "ConfigMap", "metadata": {"name": "words"}, "data": {"k": "open"}},
        {"kind": "Secret", "metadata": {"name": "token"}, "stringData": {"k": "sesame"}},
    )
    lines = cli("run", file, "--log").stdout.splitlines()
    assert {"a: open sesame", "b: open sesame"} <= set(lines)
    assert sorted(cli("list", "-l", "site=here", "-o", "name").stdout.split()) == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        ("kind: Workflow\nspec: [", [], "w.yaml:"),
        (json.dumps(manifest(in_turn("absent")), indent=1), [], "template name 'absent' undefined"),
        (json.dumps(HELLO), ["-p", "who"], "NAME=VALUE"),
        (json.dumps(HELLO), ["--name", "../up"], "is invalid"),
        (json.dumps(HELLO | {"kind": "WorkflowTemplate"}), [], "--from workflowtemplate/w"),
    ],
)
def test_bad_input_is_explained_with_status_2(cli, content, flags, words):
    (cli.folder / "w.yaml").write_text(content)
    done = cli("run", "w.yaml", *flags, status=2)
    assert words in done.stderr
    assert done.stdout == ""


def test_a_file_cannot_choose_its_runner(cli):
    cli.write(HELLO | {"metadata": {"name": "w", "annotations": {"tiphys.io/runner": "docker"}}})
    done = cli("run", "w.yaml", "-o", "json")
    assert json.loads(done.stdout)["metadata"]["annotations"]["tiphys.io/runner"] == "host"


def test_a_failure_shows_its_last_lines_and_the_command_that_retries_it(cli):
    flaky = f"{cli.mark('b')}; seq 30; printf '\\033[2Jboom\\n'; test -e {cli.folder}/open"
    cli.write(manifest(in_turn("a", "b"), shell("a", cli.mark("a")), shell("b", flaky)))
    said = cli("run", "w.yaml", "-n", "team", status=1).stderr
    assert "  | 30\n  | \\x1b[2Jboom\n" in said
    assert "| 20\n" not in said
    cli.open()
    cli(*re.search(r"To try again: tiphys (.*)", said)[1].split())
    assert cli.marks() == ["a", "b", "b"]


def test_a_memoized_resubmission_passes_the_kept_outputs_on(cli):
    second = shell(
        "b",
        f"test -e {cli.folder}/open && echo got {{{{inputs.parameters.p}}}}",
        inputs={"parameters": [{"name": "p"}]},
    )
    main = in_turn("a", "b")
    main["steps"][1][0]["arguments"] = {
        "parameters": [{"name": "p", "value": "{{steps.a.outputs.result}}"}]
    }
    cli("run", cli.write(manifest(main, shell("a", f"{cli.mark('a')}; echo 42"), second)), status=1)
    cli.open()
    assert ": got 42\n" in cli("resubmit", "w", "--memoized", "--log").stdout
    assert cli.marks() == ["a"]


def test_resume_carries_on_after_sigkill_and_adopts_the_running_step(cli):
    steps = (shell("a", cli.mark("a")), shell("b", cli.gate("b")), shell("c", cli.mark("c")))
    run = cli.start("run", cli.write(manifest(in_turn("a", "b", "c"), *steps)))
    until(lambda: "b" in cli.marks())
    run.kill()
    run.wait()
    assert "tiphys resume w" in cli("get", "w").stderr
    resumed = cli.start("resume", "w")
    assert resumed.stdout.readline() == "workflow w resumed\n"
    cli.open()
    assert resumed.wait() == 0
    assert cli.marks() == ["a", "b", "c"]


def test_ctrl_c_stops_and_runs_the_exit_handler_and_a_second_terminates_that(cli):
    cli.write(
        manifest(shell("main", cli.gate("main")), shell("bye", cli.gate("bye")), onExit="bye")
    )
    run = cli.start("run", "w.yaml", "-o", "json", start_new_session=True)
    for mark in ("main", "bye"):
        until(lambda mark=mark: mark in cli.marks())
        os.killpg(run.pid, signal.SIGINT)
    printed = json.loads(run.communicate()[0])
    assert (run.returncode, printed["spec"]["shutdown"]) == (1, "Terminate")
    assert {node["phase"] for node in printed["status"]["nodes"].values()} == {"Failed"}


def test_a_terminal_gets_a_live_tree_that_folds_a_loop_to_fit(cli):
    loop = {"name": "item", "template": "wait", "withSequence": {"count": "200"}}
    cli.write(manifest({"name": "main", "steps": [[loop]]}, {"name": "wait", "suspend": {}}))
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (20, 100))
    cli.environment |= {"TERM": "xterm", "LINES": "20", "COLUMNS": "100"}
    run = cli.start("run", "w.yaml", "-o", "name", stdin=theirs, stderr=theirs)
    seen = b""
    while b"192 more: 192 running" not in seen:
        seen += os.read(ours, 65536)
    assert b"item(7:7)" in seen
    assert b"item(8:8)" not in seen
    cli("resume", "w")
    os.set_blocking(ours, False)
    until(lambda: drained(ours) and run.poll() is not None)
    assert run.returncode == 0
    os.close(ours)
    os.close(theirs)


def drained(descriptor):
    try:
        while os.read(descriptor, 65536):
            pass
    except BlockingIOError:
        pass
    return True
