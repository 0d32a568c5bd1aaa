"""Steps of several containers, probes, and the steps that run our executor."""

import json
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.local_runner import key, shell, until
from tests.support.servers import web_server
from tiphys.spec import keys
from tiphys.spec.types.base import ObjectMeta
from tiphys.spec.types.kinds import ConfigMap, Secret

PLUGIN = """
import http.server, json, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        known = self.headers["Authorization"] == "Bearer " + open("/var/run/argo/token").read()
        node = {"phase": "Succeeded" if known else "Failed"}
        node["message"] = asked["template"]["plugin"]["greet"]
        self.send_response(200); self.end_headers()
        self.wfile.write(json.dumps({"node": node}).encode())
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


async def test_init_containers_come_first_and_sidecars_are_ended(bench, outside):
    template = outside("until [ -e side ]; do sleep 0.02; done; cat order")
    more = {"mirrorVolumeMounts": True, "workingDir": str(outside.folder)}
    template["initContainers"] = [shell(f"echo {n} >>order", name=f"i{n}", **more) for n in (1, 2)]
    template["sidecars"] = [shell("echo beside; touch side; sleep 600", name="side", **more)]
    assert (await bench.run(template)).phase == "Succeeded"
    assert await bench.log() == ["1", "2"]
    assert await bench.log(container="side") == ["beside"]


async def test_a_sidecar_that_fails_by_itself_fails_the_step(host, outside):
    template = outside("until [ -s side ] && ! kill -0 $(cat side); do sleep 0.02; done")
    template["sidecars"] = [shell(f"echo $$$$ >{outside.folder}/side; exit 3", name="side")]
    report = await host.run(template)
    assert (report.phase, report.message) == ("Failed", "side: Error (exit code 3)")


async def test_a_failed_init_container_ends_the_step(host):
    template = {"container": shell("echo ran"), "initContainers": [shell("exit 2", name="first")]}
    report = await host.run(template)
    assert (report.phase, report.message) == ("Failed", "first: Error (exit code 2)")
    assert await host.log() == []


async def test_a_container_set_keeps_its_order_and_retries(bench):
    flaky = "[ -e tried ] || { touch tried; exit 1; }; echo again"
    members = [
        shell("echo last", name="main", dependencies=["flaky"]),
        shell(flaky, name="flaky"),
    ]
    strategy = {"retries": 2, "duration": "10ms"}
    template = {"containerSet": {"containers": members, "retryStrategy": strategy}}
    report = await bench.run(template, captures_result=True)
    assert (report.phase, report.outputs.result) == ("Succeeded", "last")
    assert await bench.log(container="flaky") == ["again"]


async def test_a_failure_in_a_set_ends_the_others(host):
    members = [
        shell("exit 5", name="bad"),
        shell("echo ran", name="after", dependencies=["bad"]),
        shell("exec sleep 600", name="long"),
    ]
    report = await host.run({"containerSet": {"containers": members}})
    assert (report.phase, report.message) == ("Failed", "bad: Error (exit code 5)")
    ends = {name: (each.phase, each.exit_code) for name, each in report.containers.items()}
    assert ends == {"bad": ("Failed", "5"), "after": ("Error", "64"), "long": ("Failed", "143")}


async def test_a_member_ends_as_stopped_if_its_dependency_was_killed(host):
    members = [shell("exit 137", name="bad"), shell("true", name="after", dependencies=["bad"])]
    report = await host.run({"containerSet": {"containers": members}})
    ends = {name: (each.phase, each.exit_code) for name, each in report.containers.items()}
    assert ends == {"bad": ("Failed", "137"), "after": ("Failed", "143")}
    assert "exit code 137" in report.message


@pytest.mark.parametrize("kind", ["exec", "tcpSocket", "httpGet"])
async def test_a_daemon_is_ready_when_its_probe_passes(bench, outside, kind):
    port = free_port()
    serve = f"touch $HOSTNAME; exec {sys.executable} -m http.server -b 127.0.0.1 {port}"
    template = outside(f"until [ -e go ]; do sleep 0.02; done; {serve}") | {"daemon": True}
    probe = {"command": ["sh", "-c", "test -e $HOSTNAME"]} if kind == "exec" else {"port": "web"}
    template["container"]["readinessProbe"] = {kind: probe, "timeoutSeconds": 30}
    template["container"]["ports"] = [{"name": "web", "containerPort": port}]
    bench.start(template)
    assert not (await bench.report(lambda report: report.phase == "Running")).ready
    (outside.folder / "go").touch()
    assert (await bench.report(lambda report: report.ready)).pod_ip == "127.0.0.1"


async def test_a_failed_liveness_probe_ends_the_container(host):
    probe = {"exec": {"command": ["false"]}, "failureThreshold": 1}
    report = await host.run({"container": shell("sleep 600", livenessProbe=probe)})
    assert report.message == "main: Error (exit code 137): its liveness probe failed"


async def test_an_http_step_outlives_its_owner(host):
    requests, may_answer = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.headers["X-Key"])
            may_answer.wait(60)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"pong")

    await host.store.create(Secret(metadata=ObjectMeta("s", namespace="ns"), data={"k": b"word"}))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        header = {"name": "X-Key", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}
        host.start({"http": {"url": f"http://127.0.0.1:{server.server_port}", "headers": [header]}})
        await until(lambda: requests)
        await host.reopen()
        host.steps.adopt(key())
        may_answer.set()
        report = await host.final()
    assert (report.phase, report.outputs.result, requests) == ("Succeeded", "pong", ["word"])


async def test_a_data_step_lists_the_home(host):
    (folder := host.home / "artifacts/set").mkdir(parents=True)
    (folder / "one").touch()
    report = await host.run({"data": {"source": {"artifactPaths": {"s3": {"key": "set"}}}}})
    assert json.loads(report.outputs.result) == ["set/one"]


async def test_a_plugins_progress_is_reported(host, monkeypatch):
    node = {"phase": "Running", "progress": "1/4"}
    with web_server(
        lambda _: (200, {}, json.dumps({"node": node, "requeue": "50ms"}).encode())
    ) as plugin:
        monkeypatch.setenv("TIPHYS_PLUGINS", plugin.url)
        host.start({"plugin": {"count": 4}})
        await host.report(lambda report: report.progress == "1/4")
        node = {"phase": "Failed", "progress": "3/4"}
        assert (await host.final()).progress == "3/4"


async def test_a_plugin_is_started_from_its_config_map(sandbox):
    port = free_port()
    container = {"name": "greeter", "image": "python", "ports": [{"containerPort": port}]}
    container["command"] = ["python", "-c", PLUGIN, str(port)]
    labels = {keys.CONFIG_MAP_TYPE: "ExecutorPlugin"}
    metadata = ObjectMeta("greeter-executor-plugin", namespace="ns", labels=labels)
    data = {"sidecar.container": json.dumps(container)}
    await sandbox.store.create(ConfigMap(metadata=metadata, data=data))
    for name in "ab":
        sandbox.start({"plugin": {"greet": name}}, name)
    for name in "ab":
        report = await sandbox.final(name)
        assert (report.phase, report.message) == ("Succeeded", name)
