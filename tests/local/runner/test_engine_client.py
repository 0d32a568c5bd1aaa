"""The container runner, against a stand-in for Docker's client."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
from msgspec import structs

from tests.support.local_runner import Bench, key, shell, until
from tests.support.project import PROJECT
from tiphys.local.runner import link
from tiphys.spec.types.workflow_spec import WorkflowSpec

needs_busybox = pytest.mark.skipif(not shutil.which("busybox"), reason="needs BusyBox")


@pytest.fixture
async def docker(tmp_path, monkeypatch):
    (state := tmp_path / "engine").mkdir()
    client = PROJECT / "tests/support/stand_in_client.py"
    (state / "docker").write_text(f'#!/bin/sh\nexec {sys.executable} -IS {client} "$@"\n')
    (state / "docker").chmod(0o755)
    monkeypatch.setenv("STAND_IN", str(state))
    monkeypatch.setenv("PATH", f"{state}:{os.environ['PATH']}")
    bench = await Bench(tmp_path / "home", "docker").reopen()
    bench.state = state
    bench.calls = lambda: list(map(json.loads, (state / "calls").read_text().splitlines()))
    yield bench
    await bench.close()


@pytest.fixture
def desktop(docker):
    hold = ["unshare", "-rn", "sh", "-c", "busybox ip link set lo up; echo; exec cat"]
    with subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as network:
        network.stdout.readline()
        (docker.state / "network").write_text(str(network.pid))
        yield docker


@pytest.mark.parametrize(("user", "options"), [(0, ["nofile=99:99", "nproc=50:50"]), (1000, [])])
async def test_only_roots_podman_is_held_to_our_limits(docker, monkeypatch, user, options):
    (docker.state / "podman").symlink_to("docker")
    bench = await Bench(docker.home.with_name("other"), "podman").reopen()
    (pid_max := docker.state / "pid_max").write_text("50\n")
    monkeypatch.setattr("tiphys.local.runner.isolations.container._PID_MAX", pid_max)
    limits = SimpleNamespace(**vars(resource) | {"getrlimit": lambda kind: (1, 99)})
    monkeypatch.setattr("tiphys.local.runner.isolations.container.resource", limits)
    system = SimpleNamespace(**vars(os) | {"geteuid": lambda: user})
    monkeypatch.setattr("tiphys.local.runner.isolations.container.os", system)
    await bench.run({"container": shell("true")})
    await bench.close()
    (create,) = (call for call in docker.calls() if call[0] == "create")
    assert [each.removeprefix("--ulimit=") for each in create if "--ulimit" in each] == options


@needs_busybox
@pytest.mark.parametrize("kind", ["tcpSocket", "httpGet"])
async def test_a_probe_reaches_a_daemon_in_docker_desktops_network(desktop, tmp_path, kind):
    serve = f"exec {sys.executable} -m http.server -b 127.0.0.1 -d {tmp_path} 8000"
    request = {"path": "/go", "httpHeaders": [{"name": "A", "value": "b"}]}
    probe = {kind: {"port": 8000} | (request if kind == "httpGet" else {}), "timeoutSeconds": 30}
    container = shell(f"until [ -e {tmp_path}/go ]; do sleep 0.02; done; {serve}")
    desktop.start({"container": container | {"readinessProbe": probe}, "daemon": True})
    await desktop.report(lambda report: report.phase == "Running")
    await until(lambda: sum(call[0] == "run" for call in desktop.calls()) > 1)
    assert not any(report.ready for report in desktop.reports)
    (tmp_path / "go").touch()
    await desktop.report(lambda report: report.ready)


@needs_busybox
async def test_a_probe_that_cannot_be_made_says_why(desktop):
    (desktop.state / "offline").touch()
    probe = {"tcpSocket": {"port": 8000}}
    report = await desktop.run({"container": shell("true", readinessProbe=probe)})
    assert (report.phase, "needs the image" in report.message) == ("Error", True)


@needs_busybox
@pytest.mark.parametrize("offline", [False, True])
async def test_another_users_files_are_removed_or_named(docker, monkeypatch, caplog, offline):
    def unlink_unless_roots(path, **options):
        if str(path).endswith("/roots"):
            raise PermissionError
        unlink(path, **options)

    unlink, top = os.unlink, docker.home / "steps/uid-1"
    monkeypatch.setattr(os, "unlink", unlink_unless_roots)
    if offline:
        (docker.state / "offline").touch()
    await docker.run({"container": shell(f"touch {top}/live/a/roots")})
    docker.steps.release(key())
    await docker.steps.close()
    assert bool(os.listdir(top / "waste")) == offline
    (top / "roots").touch()
    await docker.runner.remove(docker.workflow)
    assert top.exists() == offline
    assert (f"files remain in {top};" in caplog.text) == offline


async def test_no_value_of_a_variable_is_on_a_command_line(docker):
    values = {"GOOGLE_CREDENTIALS": "{\n secret\n}", "SSL_KEY": "secret" * 3000, "HOME": "/secret"}
    env = [{"name": name, "value": value} for name, value in values.items()]
    container = shell('printf %s "$GOOGLE_CREDENTIALS$SSL_KEY$HOME"', env=env)
    report = await docker.run({"container": container}, captures_result=True)
    assert report.outputs.result == "".join(values.values())
    env = [{"name": "DOCKER_HOST", "value": "two\nsecrets"}]
    report = await docker.run({"container": shell("true", env=env)}, "b")
    assert (report.phase, "the variable DOCKER_HOST" in report.message) == ("Error", True)
    assert not any("secret" in word for call in docker.calls() for word in call if "--env" in word)


async def test_always_pulls_once_for_each_workflow(docker):
    await docker.run({"container": shell("true")})
    always = {"container": shell("true", imagePullPolicy="Always")}
    for name in "bc":
        await docker.run(always, name)
    await docker.steps.clean_up(WorkflowSpec(), [], "Succeeded")
    await docker.steps.close()
    docker.workflow = structs.replace(docker.workflow, uid="uid-2")
    docker.steps = docker.runner.open(docker.workflow, 1, docker.reports.append)
    await docker.run(always, "d")
    assert sum(call[0] == "pull" for call in docker.calls()) == 2


async def test_a_killed_supervisor_takes_its_containers_with_it(docker):
    docker.start({"container": shell("echo up; exec sleep 600")})
    await docker.printed("up")
    pid = await until(lambda: "".join(file.read_text() for file in docker.state.glob("*.pid")))
    os.kill(link._started[-1].pid, signal.SIGKILL)
    await until(lambda: not os.path.exists(f"/proc/{pid}/cwd"))
    assert ["kill", "--signal", "SIGKILL"] in [call[:3] for call in docker.calls()]
