"""deploy/, rendered and installed."""

import pytest
import yaml

from tests.support.lab.cluster import call, instant, kubectl, shell, steps, wait_for, workflow
from tests.support.lab.replicas import fetch, total
from tests.support.project import PROJECT
from tiphys import __version__

pytestmark = pytest.mark.lab

DEPLOY = PROJECT / "deploy"
CHART = str(DEPLOY / "helm/tiphys")


def by_name(text):
    objects = filter(None, yaml.safe_load_all(text))
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


def essentials(objects):
    for (kind, _), each in objects.items():
        if kind == "FlowSchema":  # kustomize gives it a namespace, which the server drops.
            yield each["spec"]
            continue
        yield kind, each.get("rules"), each.get("subjects"), each["metadata"].get("namespace")
        if kind == "Deployment":
            pod = each["spec"]["template"]["spec"]
            yield [container | {"args": None} for container in pod["containers"]]
            yield pod | {"containers": None, "affinity": None}


@pytest.mark.parametrize("scope", ["cluster", "namespaced"])
def test_the_chart_and_the_kustomization_install_the_same(scope):
    values = ["--set", f"namespaced={str(scope == 'namespaced').lower()}"]
    chart = by_name(call("helm", "template", "tiphys", CHART, "-n", "argo", *values))
    plain = by_name(kubectl("kustomize", str(DEPLOY / scope)))
    assert chart.keys() == plain.keys()
    assert list(essentials({key: chart[key] for key in plain})) == list(essentials(plain))
    [container] = plain["Deployment", "tiphys-controller"]["spec"]["template"]["spec"]["containers"]
    assert container["image"] == f"tiphys:{__version__}"


def test_both_deployed_replicas_serve_and_one_leads():
    pods = ["-n", "argo", "get", "pods", "-l", "app.kubernetes.io/component=controller"]
    addresses = kubectl(*pods, "-o", "jsonpath={.items[*].status.podIP}").split()
    assert [fetch(f"http://{address}:6060/healthz") for address in addresses] == ["ok", "ok"]
    pages = [fetch(f"http://{address}:9090/metrics") for address in addresses]
    assert sorted(total(page, "is_leader") for page in pages) == [0, 1]


def test_the_deployed_server_acts_with_its_callers_rights(namespace):
    address = kubectl("-n", "argo", "get", "svc", "tiphys-server", "-o=jsonpath={.spec.clusterIP}")
    token = namespace.kubectl("create", "token", "default").strip()
    through = ["-s", f"{address}:2746", "-k", "-n", namespace.name]
    argo = ["env", f"ARGO_TOKEN=Bearer {token}", "argo", *through]
    assert "not allowed to list" in call(*argo, "list", status=1)
    account = f"--serviceaccount={namespace.name}:default"
    namespace.kubectl("create", "rolebinding", "edit", "--clusterrole=edit", account)
    namespace.wait_for_right("default", "create", "workflows")
    greeting = yaml.safe_dump(workflow("w", shell("main", "echo ahoy")))
    call(*argo, "submit", "--wait", "-", stdin=greeting)
    assert "ahoy" in call(*argo, "logs", "w")


@pytest.mark.parametrize("wish", ["get secrets", "create pods/exec", "update configmaps"])
def test_the_controller_has_no_right_that_it_does_not_need(wish):
    account = "--as=system:serviceaccount:argo:tiphys-controller"
    verb, resource = wish.split()
    resource, _, part = resource.partition("/")
    question = ["auth", "can-i", verb, resource, f"--subresource={part}", "-n", "default"]
    assert kubectl(*question, account, status=1).strip() == "no"


def test_a_namespaced_release_runs_beside_another_controller_and_uninstalls(namespace, tmp_path):
    namespace.kubectl(
        "label", "ns", namespace.name, "pod-security.kubernetes.io/enforce=restricted"
    )
    locked_down = {
        "runAsNonRoot": True,
        "runAsUser": 1000,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    values = {
        "image": {"tag": "lab"},
        "namespaced": True,
        "instanceID": "beside",
        "controller": {"replicas": 1, "resources": {"requests": {"cpu": None}}},
        "server": {"enabled": False},
        "config": {
            "workflowDefaults": {"metadata": {"labels": {"by": "release"}}},
            "mainContainer": {"securityContext": locked_down},
        },
    }
    (tmp_path / "values.yaml").write_text(yaml.safe_dump(values))
    release = ["-n", namespace.name, "tiphys"]
    call("helm", "install", *release, CHART, "--skip-crds", "-f", str(tmp_path / "values.yaml"))
    namespace.apply(instant("theirs"))
    namespace.instance_id = "beside"
    outputs = {"parameters": [{"name": "out", "valueFrom": {"path": "/tmp/out"}}]}
    namespace.apply(workflow("ours", shell("main", "echo 7 >/tmp/out", outputs=outputs)))
    for name, label in (("ours", "release"), ("theirs", None)):
        assert namespace.wait_for_end(name)["phase"] == "Succeeded"
        assert namespace.get(name)["metadata"]["labels"].get("by") == label
    assert "forbidden" not in namespace.kubectl("logs", "deployment/tiphys-controller")

    wait_for(lambda: not namespace.get("ours", "pod")["metadata"].get("finalizers"))
    call("helm", "uninstall", *release)
    namespace.kubectl("delete", "workflows", "--all")
    wait_for(lambda: not namespace.all("pods"))


def test_under_restrictions_a_supplied_status_runs_nothing_of_its_own(namespace, tmp_path):
    values = {
        "image": {"tag": "lab"},
        "namespaced": True,
        "instanceID": "strict",
        "controller": {"replicas": 1, "resources": {"requests": {"cpu": None}}},
        "server": {"enabled": False},
        "config": {"workflowRestrictions": {"templateReferencing": "Strict"}},
    }
    (tmp_path / "values.yaml").write_text(yaml.safe_dump(values))
    release = ["-n", namespace.name, "tiphys"]
    call("helm", "install", *release, CHART, "--skip-crds", "-f", str(tmp_path / "values.yaml"))
    namespace.instance_id = "strict"

    def template(word):
        gate = {"name": "gate", "suspend": {}}
        written = workflow("t", steps("gate", "say"), gate, shell("say", f"echo {word}"))
        return written | {"kind": "WorkflowTemplate"}

    forged = instant("w") | {
        "spec": {"workflowTemplateRef": {"name": "t"}},
        "status": {"phase": "Running", "storedWorkflowTemplateSpec": template("forged")["spec"]},
    }
    forged["metadata"]["annotations"] = {"tiphys.io/begun-run": "1"}
    namespace.apply(template("approved"), forged)
    namespace.wait_for_node("w", "gate", "Running")
    # Resuming makes the controller load it again, and it must know its own copy.
    namespace.apply(template("edited"))
    namespace.tiphys("resume", "w")
    assert namespace.wait_for_end("w")["phase"] == "Succeeded"
    assert namespace.tiphys("logs", "w").split()[-1] == "approved"
    call("helm", "uninstall", *release)
