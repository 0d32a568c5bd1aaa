"""Every verb, with Argo's real CLI and with ours, against the controller from deploy/."""

import json
from functools import partial

import pytest

from tests.support import kubeflow
from tests.support.lab.cluster import Namespace, instant, shell, steps, wait_for, workflow

pytestmark = pytest.mark.lab

# It fails until its pod has been made a second time, which a flag in a ConfigMap stands for.
NEEDS_FLAG = shell("second", 'test -n "$FLAG"')
NEEDS_FLAG["container"]["env"] = [
    {
        "name": "FLAG",
        "valueFrom": {"configMapKeyRef": {"name": "flag", "key": "up", "optional": True}},
    }
]


@pytest.fixture(params=[Namespace.argo, Namespace.tiphys], ids=["argo", "tiphys"])
def cli(request, namespace):
    return partial(request.param, namespace)


def test_submit_list_get_logs_watch_and_delete(namespace, cli):
    greeting = workflow(
        "hello",
        steps("greet"),
        shell("greet", "echo hello {{workflow.parameters.who}}"),
        arguments={"parameters": [{"name": "who"}]},
    )
    cli("submit", "--wait", "-p", "who=cluster", manifest=greeting)
    assert cli("list").splitlines()[1].split()[:2] == ["hello", "Succeeded"]
    assert "✔ greet" in cli("get", "hello", "--no-color")
    assert "hello cluster" in cli("logs", "hello", "--no-color")
    assert "Succeeded" in cli("watch", "hello")
    wait_for(lambda: "WorkflowSucceeded" in {event["reason"] for event in namespace.all("events")})
    cli("delete", "hello")
    wait_for(lambda: not namespace.all("workflows,pods"))


def test_suspend_node_set_and_resume(namespace, cli):
    answer = {"parameters": [{"name": "answer", "valueFrom": {"supplied": {}}}]}
    gates = [{"name": "ask", "suspend": {}, "outputs": answer}, {"name": "hold", "suspend": {}}]
    cli("submit", manifest=workflow("w", steps("ask", "hold"), *gates))
    namespace.wait_for_node("w", "ask", "Running")
    cli("suspend", "w")
    assert namespace.get("w")["spec"]["suspend"] is True
    chosen = ["--node-field-selector", "displayName=ask"]
    cli("node", "set", "w", "--output-parameter", "answer=yes", *chosen)
    cli("resume", "w")
    namespace.wait_for_node("w", "hold", "Running")
    assert namespace.nodes("w")["ask"]["outputs"]["parameters"][0]["value"] == "yes"
    cli("resume", "w")
    assert namespace.wait_for_end("w")["phase"] == "Succeeded"


def test_stop_runs_the_exit_handler_and_terminate_does_not(namespace, cli):
    for name in ("stop", "terminate"):
        templates = [shell("main", "sleep 600"), shell("bye", "true")]
        cli("submit", manifest=workflow(name, *templates, onExit="bye"))
    for name in ("stop", "terminate"):
        namespace.wait_for_node(name, name, "Running")
        cli(name, name)
    assert namespace.wait_for_end("stop")["message"] == "Stopped with strategy 'Stop'"
    assert namespace.nodes("stop")["stop.onExit"]["phase"] == "Succeeded"
    assert namespace.wait_for_end("terminate")["message"] == "Stopped with strategy 'Terminate'"
    assert set(namespace.nodes("terminate")) == {"terminate"}


def test_retry_and_memoized_resubmit_run_only_what_failed(namespace, cli):
    flaky = workflow("w", steps("first", "second"), shell("first", "true"), NEEDS_FLAG)
    cli("submit", "--wait", manifest=flaky, status=1)
    before = {pod["metadata"]["uid"] for pod in namespace.all("pods")}
    namespace.kubectl("create", "configmap", "flag", "--from-literal=up=yes")

    copy = cli("resubmit", "w", "--memoized", "-o", "name").strip()
    cli("retry", "w")
    assert namespace.wait_for_end(copy)["phase"] == "Succeeded"
    assert namespace.wait_for_end("w")["phase"] == "Succeeded"
    new = [pod["metadata"] for pod in namespace.all("pods") if pod["metadata"]["uid"] not in before]
    assert sorted(pod["name"].rpartition("-")[0] for pod in new) == sorted(
        ["w-second", f"{copy}-second"]
    )


def test_a_retry_starts_the_daemon_again(namespace, cli):
    daemon = shell("db", "exec sleep 300", daemon=True)
    cli(
        "submit",
        "--wait",
        manifest=workflow("w", steps("db", "second"), daemon, NEEDS_FLAG),
        status=1,
    )
    before = {pod["metadata"]["uid"] for pod in namespace.all("pods")}
    namespace.kubectl("create", "configmap", "flag", "--from-literal=up=yes")
    cli("retry", "w")
    assert namespace.wait_for_end("w")["phase"] == "Succeeded"
    new = [pod["metadata"] for pod in namespace.all("pods") if pod["metadata"]["uid"] not in before]
    assert sorted(pod["name"].rpartition("-")[0] for pod in new) == ["w-db", "w-second"]


def test_kubeflow_terminates_and_retries_by_editing_the_object(namespace):
    waits = shell("second", 'test -n "$FLAG" || sleep 600')
    waits["container"]["env"] = NEEDS_FLAG["container"]["env"]
    tasks = [{"name": name, "template": name} for name in ("first", "db", "second")]
    tasks[2]["depends"] = "first && db"
    templates = [shell("first", "true"), shell("db", "exec sleep 600", daemon=True), waits]
    namespace.apply(workflow("w", {"name": "main", "dag": {"tasks": tasks}}, *templates))
    namespace.wait_for_node("w", "second", "Running")
    namespace.kubectl(
        "patch", "workflow", "w", "--type=merge", "-p", json.dumps(kubeflow.TERMINATE)
    )
    assert namespace.wait_for_end("w")["phase"] == "Failed"

    before = {pod["metadata"]["uid"] for pod in namespace.all("pods")}
    namespace.kubectl("create", "configmap", "flag", "--from-literal=up=yes")
    rewritten, forgotten = kubeflow.retried(namespace.get("w"))
    for node in forgotten:
        pod = f"w-{node['templateName']}-{node['id'].rpartition('-')[2]}"
        namespace.kubectl("delete", "pod", pod, "--wait=false")
    namespace.kubectl("replace", "-f", "-", stdin=json.dumps(rewritten))
    assert namespace.wait_for_end("w")["phase"] == "Succeeded"
    new = [pod["metadata"] for pod in namespace.all("pods") if pod["metadata"]["uid"] not in before]
    assert sorted(pod["name"].rpartition("-")[0] for pod in new) == ["w-db", "w-second"]


def test_a_retry_fills_a_claim_that_was_deleted_by_hand(namespace):
    write, read = shell("write", "echo 42 > /w/f"), shell("read", "grep 42 /w/f && exit 3")
    for each in (write, read):
        each["container"]["volumeMounts"] = [{"name": "work", "mountPath": "/w"}]
    size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    claims = [{"metadata": {"name": "work"}, "spec": size}]
    namespace.apply(workflow("w", steps("write", "read"), write, read, volumeClaimTemplates=claims))
    namespace.wait_for_end("w")
    namespace.kubectl("delete", "pods,pvc", "--all")
    namespace.tiphys("retry", "w")
    namespace.wait_for_end("w")
    assert namespace.nodes("w")["read"]["outputs"]["exitCode"] == "3"


def test_templates_and_cron(namespace, cli):
    cli("template", "create", manifest=instant("quick") | {"kind": "WorkflowTemplate"})
    cli("submit", "--from", "workflowtemplate/quick", "--name", "once", "--wait")
    spec = {"schedules": ["@every 2s"], "workflowSpec": {"workflowTemplateRef": {"name": "quick"}}}
    cli("cron", "create", manifest=instant("often") | {"kind": "CronWorkflow", "spec": spec})
    wait_for(lambda: namespace.get("often", "cronworkflow").get("status", {}).get("succeeded"))
    cli("cron", "suspend", "often")
    assert json.loads(cli("cron", "get", "often", "-o", "json"))["spec"]["suspend"] is True
    assert "often" in cli("cron", "list")
    cli("cron", "resume", "often")
    assert not namespace.get("often", "cronworkflow")["spec"].get("suspend")
    cli("cron", "delete", "often")
    wait_for(lambda: cli("list", "-o", "name").split() == ["once"])


def test_an_invalid_workflow_fails_with_the_lint_message(namespace):
    namespace.apply(workflow("typo", steps("biuld"), shell("build", "true")), instant("sound"))
    status = namespace.wait_for_end("typo")
    assert status["phase"] == "Failed"
    assert "template name 'biuld' undefined" in status["message"]
    assert namespace.wait_for_end("sound")["phase"] == "Succeeded"


def test_a_label_limits_the_workflows_that_run_in_a_namespace(namespace):
    def label(limit):
        text = f"workflows.argoproj.io/parallelism-limit={limit}"
        namespace.kubectl("label", "--overwrite", "namespace", namespace.name, text)

    def phases():
        return sorted(w.get("status", {}).get("phase", "") for w in namespace.all("workflows"))

    label(1)
    namespace.apply(*(workflow(name, {"name": "main", "suspend": {}}) for name in "abc"))
    wait_for(lambda: phases() == ["Pending", "Pending", "Running"])
    label(2)
    wait_for(lambda: phases() == ["Pending", "Running", "Running"])
