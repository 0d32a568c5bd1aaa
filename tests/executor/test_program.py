"""`python -m tiphys.executor`, as a pod runs it."""

import json
import os
import subprocess
import sys
import threading

import pytest

from tests.support.servers import web_server

FOLDER = {"s3": {"key": "wf/pod"}, "archiveLogs": True}


@pytest.fixture
def start(tmp_path):
    def start(verb, template=None, **task):
        task |= {
            "workflow": {"name": "wf"},
            "template": {"archiveLocation": FOLDER} | (template or {}),
            "home": str(tmp_path / "home"),
            "secretsDir": str(tmp_path / "secrets"),
            "scratchDir": str(tmp_path / "scratch"),
            "outcomeFile": str(tmp_path / "outcome"),
            "paths": {"/": str(tmp_path / "root")},
        }
        command = [sys.executable, "-m", "tiphys.executor", verb]
        environment = os.environ | {"TIPHYS_TASK": json.dumps(task)}
        return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)

    return start


@pytest.fixture
def finish(tmp_path):
    def finish(process):
        assert "Traceback" not in process.communicate()[1]
        return process.returncode, json.loads((tmp_path / "outcome").read_text())

    return finish


def test_stage_collect_list_and_delete(start, finish, tmp_path):
    inputs = {"artifacts": [{"name": "in", "path": "/work/f", "raw": {"data": "one\n"}}]}
    assert finish(start("stage", {"inputs": inputs}))[0] == 0

    outputs = {
        "parameters": [{"name": "p", "valueFrom": {"path": "/work/f"}}],
        "artifacts": [{"name": "out", "path": "/work"}],
    }
    log, marker = tmp_path / "log", tmp_path / "ended"
    files = {"waitFor": [str(marker)], "stdout": str(log), "logs": {"main": str(log)}}
    helper = start("collect", {"outputs": outputs}, **files)
    log.write_text("said\n")
    marker.touch()
    collected = finish(helper)[1]["outputs"]
    assert (collected["result"], collected["parameters"][0]["value"]) == ("said", "one")

    data = {
        "source": {"artifactPaths": {"s3": {"bucket": "any"}}},
        "transformation": [{"expression": "filter(data, {# endsWith '.tgz'})"}],
    }
    listed = finish(start("run", {"data": data}))[1]["outputs"]
    assert (listed["result"], listed["artifacts"][0]["name"]) == ('["wf/pod/out.tgz"]', "main-logs")

    doomed = [*collected["artifacts"], {"name": "text", "raw": {"data": ""}}]
    stored = [{"node_id": "n", "artifact": each, "repository": None} for each in doomed]
    status, outcome = finish(start("delete", delete=stored))
    assert (status, os.listdir(tmp_path / "home")) == (64, [])
    assert outcome["failures"] == [
        {"nodeId": "n", "name": "text", "message": "raw artifacts cannot be deleted"}
    ]


def test_a_log_that_the_step_made_a_link_is_not_followed(start, finish, tmp_path):
    (tmp_path / "secret").write_text("password")
    (tmp_path / "log").symlink_to(tmp_path / "secret")
    status, outcome = finish(start("collect", logs={"main": str(tmp_path / "log")}))
    assert (status, "outputs" in outcome) == (64, False)
    assert "replaced with a link" in outcome["message"]


def test_a_staging_failure_is_an_error(start, finish):
    process = start("stage", {"inputs": {"artifacts": [{"name": "a", "path": "/a"}]}})
    message = "required artifact 'a' not supplied"
    assert finish(process) == (64, {"phase": "Error", "message": message})


def test_a_step_reads_mounted_secrets_and_ends_on_sigterm(start, finish, tmp_path):
    (tmp_path / "secrets/s").mkdir(parents=True)
    (tmp_path / "secrets/s/k").write_text("token")
    asked, may_answer = threading.Event(), threading.Event()
    with web_server(
        lambda request: asked.set() or (may_answer.wait() and (200, {}, b""))
    ) as server:
        header = {"name": "X", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}
        process = start("run", {"http": {"url": server.url, "headers": [header]}})
        assert asked.wait(120)
        process.terminate()
        assert finish(process) == (1, {"phase": "Failed", "message": "terminated"})
        may_answer.set()
    assert server.requests[0].headers["X"] == "token"


def test_a_task_of_a_later_format_is_refused(start):
    process = start("run", version=2)
    assert "it has format 2" in process.communicate()[1]
    assert process.returncode == 2
