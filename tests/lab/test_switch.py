"""`tiphys migrate`, `install` and `doctor`. Argo is Deployments in its shape, which do nothing."""

import json
import subprocess

import pytest
import yaml

from tests.support.argo_objects import ARGO, left_by_argo, pod_of_argo, task_result
from tests.support.lab.cluster import call, config_map, kubectl, shell, wait_for, workflow
from tests.support.project import PROJECT

pytestmark = pytest.mark.lab

IMAGE = "--image=tiphys:lab"
OUTPUT = {"parameters": [{"name": "out", "valueFrom": {"path": "/tmp/out"}}]}
SMALL = {"requests": {"memory": "16Mi"}}


def deployment(name, image, *arguments, **variables):
    idle = ("--base=busybox", "--entrypoint=sh -c 'exec sleep 9999' --", "--user=1000")
    call(PROJECT / "lab/kubelab", "image", image, *idle)
    container = {
        "name": name,
        "image": image,
        "args": list(arguments),
        "env": [{"name": key, "value": value} for key, value in variables.items()],
        "resources": SMALL,
    }
    pod = {"containers": [container], "terminationGracePeriodSeconds": 0}
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
    }
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def install_argo(namespace, *flags, settings=None, **variables):
    namespace.instance_id = namespace.name
    ports = [{"port": 2746, "targetPort": 2746}]
    service = {
        "metadata": {"name": "argo-server"},
        "spec": {"selector": {"app": "argo-server"}, "ports": ports},
    }
    flags = ("--namespaced", "--executor-image", "argoexec", *flags)
    serving = (
        "server",
        "--namespaced",
        "--auth-mode",
        "server",
        "--secure=false",
        "--gloglevel",
        "0",
    )
    namespace.apply(
        config_map("workflow-controller-configmap", instanceID=namespace.name, **settings or {}),
        deployment("workflow-controller", "workflow-controller:v4.1.2", *flags, **variables),
        deployment("argo-server", "argocli:v4.1.2", *serving),
        {"apiVersion": "v1", "kind": "Service"} | service,
    )


def migrate(namespace, *words, **options):
    return call("tiphys", "migrate", *words, "-n", namespace.name, **options)


def replicas_of(namespace):
    return {
        each["metadata"]["name"]: each["spec"]["replicas"] for each in namespace.all("deployments")
    }


def specs(namespace):
    kinds = "deployments,services,configmaps,serviceaccounts,roles"
    found = [
        each for each in namespace.all(kinds) if each["metadata"]["name"] != "kube-root-ca.crt"
    ]
    return [(each["metadata"]["name"], each.get("spec"), each.get("data")) for each in found]


def test_a_switch_and_the_way_back_lose_no_running_step(namespace):
    install_argo(namespace, LEADER_ELECTION_DISABLE="true", MAX_WORKFLOW_SIZE="900000")
    namespace.apply(left_by_argo("Running"))
    pod = pod_of_argo(namespace.get("w")["metadata"]["uid"], command=("sleep", "5"))
    pod["metadata"]["labels"][ARGO + "controller-instanceid"] = namespace.name
    namespace.apply(pod, task_result({"result": "theirs"}))
    before = specs(namespace)
    assert "scale to 0: Deployment" in migrate(namespace, "switch", IMAGE, "--dry-run")
    assert specs(namespace) == before

    assert "gave up waiting" in migrate(namespace, "switch", IMAGE, "--timeout=10ms", status=1)
    assert replicas_of(namespace)["workflow-controller"] == 1
    assert migrate(namespace, "switch").endswith("Tiphys runs the workflows.\n")
    assert namespace.wait_for_end("w")["phase"] == "Succeeded"
    assert namespace.nodes("w")["second"]["outputs"]["result"] == "theirs"
    address = namespace.get("argo-server", "service")["spec"]["clusterIP"]
    listing = ["tiphys", "list", "-s", f"http://{address}:2746", "-n", namespace.name, "-o", "name"]
    wait_for(lambda: subprocess.run(listing, capture_output=True).stdout == b"w\n")
    assert "  - " not in migrate(namespace, "switch", "--dry-run")  # No change is left to make.

    script = "until [ -s /gate/open ]; do sleep 0.2; done; echo 7 >/tmp/out"
    step = shell("main", script, outputs=OUTPUT)
    step["container"]["volumeMounts"] = [{"name": "gate", "mountPath": "/gate"}]
    note = {"path": "open", "fieldRef": {"fieldPath": "metadata.annotations['open']"}}
    namespace.apply(
        workflow("ours", step, volumes=[{"name": "gate", "downwardAPI": {"items": [note]}}])
    )
    namespace.wait_for_node("ours", "ours", "Running")
    command = ["tiphys", "migrate", "back", "-n", namespace.name]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as going_back:
        try:
            read_until(going_back, "Waiting for Argo to take the Lease")
            take_lease(namespace)
            read_until(going_back, f"Waiting for these pods to end: {namespace.name}/ours")
        finally:
            going_back.kill()
    assert replicas_of(namespace)["tiphys-controller"] == 2
    namespace.kubectl("annotate", "pod", "ours", "open=yes")
    assert migrate(namespace, "back").endswith("Argo runs the workflows.\n")
    result = namespace.get("ours", "workflowtaskresult")
    assert result["metadata"]["labels"][ARGO + "report-outputs-completed"] == "true"
    assert result["outputs"]["parameters"][0]["value"] == "7"
    assert replicas_of(namespace) == {
        "workflow-controller": 1,
        "argo-server": 1,
        "tiphys-controller": 0,
        "tiphys-server": 0,
    }
    assert namespace.get("argo-server", "service")["spec"]["selector"] == {"app": "argo-server"}


def read_until(process, words):
    assert any(words in line for line in iter(process.stdout.readline, "")), words


def take_lease(namespace):
    name = f"workflow-controller-{namespace.name}"
    wait_for(lambda: not namespace.get(name, "lease")["spec"].get("holderIdentity"))
    patch = json.dumps({"spec": {"holderIdentity": "workflow-controller-1-a"}})
    namespace.kubectl("patch", "lease", name, "--type=merge", "-p", patch)


def test_the_check_names_each_obstacle_with_its_place_and_changes_nothing(namespace):
    settings = {"paralelism": "1", "initlessPod": "enabled: true"}
    install_argo(namespace, "--no-such-flag", settings=settings, EXPRESSION_TEMPLATES="false")
    broken = workflow("broken", {"name": "main", "steps": [[{"name": "a", "template": "absent"}]]})
    cron = {
        "schedules": ["61 * * * *"],
        "workflowSpec": workflow("c", shell("main", "true"))["spec"],
    }
    egress = {"policyTypes": ["Egress"]}
    policy = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy"}
    for_argo = {"podSelector": {"matchLabels": {"app": "workflow-controller"}}, "egress": [{}]}
    namespace.apply(
        broken | {"kind": "WorkflowTemplate"},
        broken | {"kind": "CronWorkflow", "metadata": {"name": "nightly"}, "spec": cron},
        policy | {"metadata": {"name": "none"}, "spec": egress | {"podSelector": {}}},
        policy | {"metadata": {"name": "argo"}, "spec": egress | for_argo},
    )
    before = specs(namespace)
    printed = migrate(namespace, "check", IMAGE, "-o", "simple", status=1)
    for place, words in [
        ("ConfigMap {}/workflow-controller-configmap: error", "paralelism"),
        ("ConfigMap {}/workflow-controller-configmap: warning", "initlessPod"),
        ("Deployment {}/workflow-controller: error", "--no-such-flag"),
        ("Deployment {}/workflow-controller: error", "EXPRESSION_TEMPLATES"),
        ("WorkflowTemplate {}/broken: error", "'absent' undefined"),
        ("CronWorkflow {}/nightly: error", "61"),
        ("NetworkPolicy {}/argo: error", "Egress"),
    ]:
        lines = printed.splitlines()
        assert any(
            line.startswith(place.format(namespace.name)) and words in line for line in lines
        ), printed
    assert "Nothing was changed" in migrate(namespace, "switch", IMAGE, status=1)
    assert specs(namespace) == before


def test_the_check_finds_missing_rights_and_a_policy_that_denies_only_our_pods(namespace):
    install_argo(namespace)
    namespace.apply(workflow("t", shell("main", "true")) | {"kind": "WorkflowTemplate"})
    assert "no errors" in migrate(namespace, "check", IMAGE)
    namespace.kubectl(
        "create",
        "rolebinding",
        "view",
        "--clusterrole=view",
        f"--serviceaccount={namespace.name}:default",
    )
    namespace.wait_for_right("default", "list", "workflowtemplates")
    viewer = f"--as=system:serviceaccount:{namespace.name}:default"
    printed = migrate(namespace, "check", IMAGE, viewer, status=1)
    assert f"cannot scale to 0: Deployment {namespace.name}/workflow-controller" in printed

    pods = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["pods"],
    }
    here = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace.name}}}
    rule = {"expression": "!has(object.spec.initContainers)", "message": "no init containers"}
    common = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": namespace.name}}
    policy = {"matchConstraints": here | {"resourceRules": [pods]}, "validations": [rule]}
    binding = {"policyName": namespace.name, "validationActions": ["Deny"]}
    namespace.apply(
        common | {"kind": "ValidatingAdmissionPolicy", "spec": policy},
        common | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    )
    try:
        command = ["tiphys", "migrate", "check", IMAGE, "-n", namespace.name]
        wait_for(lambda: subprocess.run(command, capture_output=True).returncode)
        printed = call(*command, status=1)
    finally:
        kubectl(
            "delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", namespace.name
        )
    assert "the pod of a step with artifacts would be denied" in printed
    assert "a plain step" not in printed


def test_under_gitops_the_manifests_are_printed_and_nothing_is_changed(namespace):
    install_argo(namespace, "--qps", "50", DEFAULT_REQUEUE_TIME="1s")
    namespace.kubectl("annotate", "deployments", "--all", "argocd.argoproj.io/tracking-id=argo")
    before = specs(namespace)
    printed = migrate(namespace, "switch", IMAGE)
    assert specs(namespace) == before
    objects = {
        (each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(printed)
    }
    assert objects["Deployment", "workflow-controller"]["spec"]["replicas"] == 0
    assert (
        objects["Service", "argo-server"]["spec"]["selector"]["app.kubernetes.io/name"] == "tiphys"
    )
    [ours] = objects["Deployment", "tiphys-controller"]["spec"]["template"]["spec"]["containers"]
    assert ours["args"] == ["--namespaced", "--qps", "50"]
    assert {"name": "DEFAULT_REQUEUE_TIME", "value": "1s"} in ours["env"]
    kubectl("apply", "--dry-run=server", "-f", "-", stdin=printed)


def test_an_installation_is_applied_beside_others_and_the_doctor_finds_what_breaks(namespace):
    scope = ("-n", namespace.name, "--instanceid", namespace.name)
    refused = call("tiphys", "install", "--apply", IMAGE, *scope[:2], "--namespaced", status=1)
    assert "Deployment argo/tiphys-controller already runs these workflows" in refused
    assert "No Tiphys controller" in call("tiphys", "doctor", "--kube", *scope, status=1)
    printed = call("tiphys", "install", "--apply", IMAGE, *scope, "--namespaced")
    assert "CustomResourceDefinition workflows.argoproj.io is left as it is" in printed
    wait_for(lambda: namespace.all("leases"))
    printed = call("tiphys", "doctor", "--kube", *scope)
    assert "warning  No artifact repository" in printed
    assert "succeeded" in printed.splitlines()[-1]
    wait_for(lambda: not any(p["metadata"].get("finalizers") for p in namespace.all("pods")))
    namespace.kubectl("delete", "rolebinding", "tiphys-server")
    printed = call(
        "tiphys", "doctor", "--kube", *scope, "--timeout=10ms", "--image=absent", status=1
    )
    assert "The account tiphys-server may not get workflows" in printed
