import json

import pytest

from tests.support.artifacts import STORAGE, secrets
from tests.support.executor import template
from tests.support.servers import free_ports, web_server
from tiphys.base import retrying
from tiphys.executor import plugin
from tiphys.executor.steps import run_step
from tiphys.ports.task import Plugin, Task
from tiphys.spec.types.base import ObjectMeta


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(retrying, "PAUSES_SECONDS", (0,))
    monkeypatch.setattr(plugin, "START_SECONDS", 0.3)


def run(*plugins):
    workflow = ObjectMeta(name="wf", namespace="ns", uid="u")
    step = template("{name: t, plugin: {hello: {to: you}}}")
    return run_step(Task(workflow=workflow, template=step, plugins=list(plugins)), STORAGE, secrets)


def replying(*replies):
    answers = iter(replies)

    def answer(request):
        reply = next(answers)
        return (
            (reply, {}, b"why") if isinstance(reply, int) else (200, {}, json.dumps(reply).encode())
        )

    return web_server(answer)


def test_the_plugin_that_takes_the_template_is_followed_to_the_end(tmp_path):
    running = {"node": {"phase": "Running", "progress": "0/1"}, "requeue": "1ms"}
    outputs = {"parameters": [{"name": "n", "value": 3}], "result": "r", "artifacts": None}
    done = {"node": {"phase": "Succeeded", "message": "hi", "outputs": outputs}}
    with replying({}) as other, replying(404) as old, replying(503, running, done) as right:
        chosen = Plugin("hello", right.url, str(tmp_path / "hello/token"))
        plugin.write_tokens([chosen])
        outcome = run(*plugin.parse_plugins(f"other={other.url}, {old.url}"), chosen)
    assert (outcome.phase, outcome.message, outcome.outputs.result) == ("Succeeded", "hi", "r")
    assert outcome.outputs.parameters[0].value == "3"
    request = right.requests[-1]
    assert request.path == "/api/v1/template.execute"
    assert request.headers["Authorization"] == f"Bearer {(tmp_path / 'hello/token').read_text()}"
    assert json.loads(request.body) == {
        "workflow": {"metadata": {"name": "wf", "namespace": "ns", "uid": "u"}},
        "template": {
            "name": "t",
            "inputs": {},
            "outputs": {},
            "metadata": {},
            "plugin": {"hello": {"to": "you"}},
        },
    }


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ({}, "no plugin executed the template: asked p"),
        (403, "403 Forbidden: why"),
        ([], "invalid reply"),
        ({"node": {"phase": "Failed", "message": "its words"}}, "its words"),
        ({"node": {"phase": "Running"}}, "could never end"),
        ({"node": {"phase": "Done"}}, "unknown phase 'Done'"),
        ({"node": {"phase": "Running"}, "requeue": "soon"}, "soon"),
    ],
)
def test_a_failure_says_why(reply, message):
    with replying(reply) as server:
        outcome = run(Plugin("p", server.url))
    assert outcome.phase == "Failed"
    assert message in outcome.message


def test_a_plugin_that_never_listens():
    outcome = run(Plugin("p", f"http://127.0.0.1:{free_ports(1)[0]}"))
    assert outcome.message.startswith("plugin p: POST")
    assert "Connection refused" in outcome.message
