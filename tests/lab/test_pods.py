"""Steps as real pods, under the deployed controller. No account here has any right but by grant."""

import json
import socket
import subprocess
import time

import pytest

from lab.layout import KUBELAB, NODE_IP
from tests.support.lab.cluster import call, config_map, kubectl, shell, wait_for, workflow
from tests.support.lab.steps import REPOSITORY_LOGIN, RESTRICTED, parameter, value_of, verdict

pytestmark = pytest.mark.lab

SLEEP = "echo began; sleep 600"


def together(*templates, **spec):
    """A workflow `w` that runs all the templates at once, whichever of them fail."""
    go_on = {"continueOn": {"failed": True, "error": True}}
    calls = [{"name": each["name"], "template": each["name"]} | go_on for each in templates]
    return workflow("w", {"name": "main", "steps": [calls]}, *templates, **spec)


def pod_of(namespace, template):
    pods = namespace.all("pods")
    return next((pod for pod in pods if f"w-{template}-" in pod["metadata"]["name"]), None)


def run(namespace, manifest):
    namespace.apply(manifest)
    namespace.wait_for_end("w")
    wait_for(lambda: not any(pod["metadata"].get("finalizers") for pod in namespace.all("pods")))
    return namespace.nodes("w")


def wait_for_message(namespace, node, words):
    wait_for(lambda: words in namespace.nodes("w").get(node, {}).get("message", ""))


def grant_results(namespace, account="default"):
    """Argo's executor role."""
    rights = ("--verb=create,patch", "--resource=workflowtaskresults.argoproj.io")
    namespace.kubectl("create", "role", "executor", *rights)
    subject = f"--serviceaccount={namespace.name}:{account}"
    namespace.kubectl("create", "rolebinding", "executor", "--role=executor", subject)
    namespace.wait_for_right(account, "patch", "workflowtaskresults")


def test_a_restricted_step_with_no_shell_and_no_rights_returns_its_outputs(namespace):
    lone_program = ("--add", "/bin/busybox:/cp")  # Under this name it is only `cp`.
    call(KUBELAB, "image", "only-cp:1", *lone_program)
    kubectl("label", "namespace", namespace.name, "pod-security.kubernetes.io/enforce=restricted")
    container = {
        "image": "only-cp:1",
        "command": ["/cp", "/in/word", "/out/word"],
        "securityContext": RESTRICTED,
        "volumeMounts": [{"name": "in", "mountPath": "/in"}, {"name": "out", "mountPath": "/out"}],
    }
    volumes = [{"name": "in", "configMap": {"name": "in"}}, {"name": "out", "emptyDir": {}}]
    copy = {"name": "copy", "container": container, "outputs": parameter("/out/word")}
    namespace.apply(config_map("in", word="sesame\n"))
    nodes = run(namespace, together(copy, volumes=volumes, automountServiceAccountToken=False))
    assert verdict(nodes["copy"]) == "Succeeded: "
    assert value_of(nodes["copy"]) == "sesame"


def test_every_shape_passes_the_restricted_standard(namespace):
    kubectl("label", "namespace", namespace.name, "pod-security.kubernetes.io/enforce=restricted")
    namespace.apply(REPOSITORY_LOGIN)
    script = {"image": "busybox", "command": ["sh"], "securityContext": RESTRICTED}
    helped = {
        "name": "helped",
        "script": script | {"source": "umask 77; cat /in >/dev/shm/out"},
        "inputs": {"artifacts": [{"name": "in", "path": "/in", "raw": {"data": "$(HOME) $$"}}]},
        "outputs": parameter("/dev/shm/out")
        | {"artifacts": [{"name": "a", "path": "/dev/shm/out"}]},
    }
    bare = {
        "name": "bare",
        "script": script | {"source": r"name=ARGO_PROGRESS; eval echo 1/2 \>\$${name}_FILE"},
    }
    health = "https://kubernetes.default.svc/healthz"
    http = {"name": "http", "http": {"url": health, "insecureSkipVerify": True}}
    nodes = run(namespace, together(helped, bare, http))
    assert [verdict(nodes[name]) for name in ("helped", "bare", "http")] == ["Succeeded: "] * 3
    assert value_of(nodes["helped"]) == "$(HOME) $$"
    assert nodes["helped"]["outputs"]["artifacts"][0]["s3"]["key"].endswith("/a.tgz")
    assert nodes["http"]["outputs"] == {"result": "ok"}


def test_large_outputs_and_progress_need_argos_executor_role(namespace):
    namespace.kubectl("create", "serviceaccount", "allowed")
    grant_results(namespace, "allowed")
    script = "head -c 60000 /dev/urandom | base64 -w0 >/out"
    reporting = shell("reporting", f"echo 3/4 >$ARGO_PROGRESS_FILE; {SLEEP}")
    reporting["container"]["env"] = [{"name": "ARGO_PROGRESS_PATCH_TICK_DURATION", "value": "1s"}]
    namespace.apply(
        together(
            shell("allowed", script, outputs=parameter("/out"), serviceAccountName="allowed"),
            shell("refused", script, outputs=parameter("/out")),
            reporting | {"serviceAccountName": "allowed"},
        )
    )
    wait_for(lambda: namespace.nodes("w").get("reporting", {}).get("progress") == "3/4")
    namespace.wait_for_node("w", "allowed", "Succeeded")
    namespace.wait_for_node("w", "refused", "Error")
    nodes = namespace.nodes("w")
    assert len(value_of(nodes["allowed"])) == 80000
    assert "output parameter 'p' (80000 bytes)" in nodes["refused"]["message"]
    namespace.argo("terminate", "w")
    wait_for(lambda: not namespace.all("workflowtaskresults"))


def test_a_result_arrives_whole_or_fails_the_step_that_reads_it(namespace):
    namespace.kubectl("create", "serviceaccount", "allowed")
    grant_results(namespace, "allowed")
    size = 1 << 20
    writers = [
        shell(name, f"yes 0123456789 | head -c {each}", serviceAccountName="allowed")
        for name, each in (("whole", size), ("over", 9_000_000))
    ]
    writers.append(shell("refused", "head -c 6000 /dev/urandom | base64 -w0"))
    for writer in writers:  # Keeping the result must not cost a small container its life.
        writer["container"]["resources"] = {"limits": {"memory": "32Mi"}}
    manifest = together(*writers)
    templates = manifest["spec"]["templates"]
    inputs = {"parameters": [{"name": "length"}]}
    templates.append({"name": "read", "inputs": inputs, "suspend": {"duration": "0"}})
    for name in ("whole", "over", "refused"):
        given = {"name": "length", "value": "{{=len(steps.NAME.outputs.result)}}"}
        given["value"] = given["value"].replace("NAME", name)
        reader = {"name": f"read-{name}", "template": "read", "continueOn": {"error": True}}
        templates[0]["steps"].append([reader | {"arguments": {"parameters": [given]}}])
    namespace.apply(manifest)
    namespace.wait_for_end("w")
    stored = json.loads(namespace.tiphys("get", "w", "-o", "json"))  # Its nodes are compressed.
    nodes = {node["displayName"]: node for node in stored["status"]["nodes"].values()}
    assert [nodes[each["name"]]["phase"] for each in writers] == ["Succeeded"] * 3
    assert nodes["whole"]["outputs"]["result"] == ("0123456789\n" * size)[:size]
    assert nodes["read-whole"]["inputs"]["parameters"][0]["value"] == str(size)
    assert "workflowtaskresults" in nodes["refused"]["message"]
    for name, words in (("over", "9000000"), ("refused", "8000")):
        assert "result" not in nodes[name]["outputs"]
        assert words in nodes[name]["message"]


def test_a_step_cannot_reach_the_credentials_of_its_neighbours(namespace):
    namespace.apply(REPOSITORY_LOGIN)
    look = (
        "sleep 3; cat /proc/*/root/argo/secret/*/secretkey >/tmp/out;"
        " cat /proc/*/environ | grep -ao 'OF_SIDECAR=[a-z]*' >>/tmp/out; true"
    )
    side = shell("side", SLEEP)["container"] | {"name": "side"}
    side["env"] = [{"name": "OF_SIDECAR", "value": "seen"}]
    outputs = parameter("/tmp/out") | {"artifacts": [{"name": "a", "path": "/tmp/out"}]}
    alike = {"outputs": outputs, "sidecars": [side], "securityContext": {"runAsUser": 1234}}
    patient = f"for i in $(seq 30); do {look}; grep -q passwordOF /tmp/out && break; done"
    sharing = shell("sharing", patient, podSpecPatch="shareProcessNamespace: true", **alike)
    nodes = run(namespace, together(shell("plain", look, **alike), sharing))
    assert (verdict(nodes["plain"]), value_of(nodes["plain"])) == ("Succeeded: ", "")
    assert value_of(nodes["sharing"]).startswith("passwordOF_SIDECAR=seen")


def test_a_sidecar_that_fails_by_itself_fails_the_step(namespace):
    side = shell("side", "exit 3")["container"] | {"name": "side"}
    node = run(namespace, together(shell("step", "sleep 4", sidecars=[side])))["step"]
    assert verdict(node) == "Failed: side: Error (exit code 3)"


def test_a_full_terminating_quota_costs_no_pod_its_logs(namespace):
    namespace.kubectl("create", "quota", "ending", "--hard=pods=0", "--scopes=Terminating")
    wait_for(lambda: namespace.get("ending", "quota").get("status", {}).get("used"))
    side = shell("side", SLEEP)["container"] | {"name": "side"}
    namespace.apply(together(shell("over", "echo over", sidecars=[side]), shell("stopped", SLEEP)))
    namespace.wait_for_node("w", "over", "Succeeded")
    wait_for(lambda: pod_of(namespace, "over")["status"]["phase"] == "Succeeded")
    namespace.wait_for_node("w", "stopped", "Running")

    name = pod_of(namespace, "stopped")["metadata"]["name"]
    deadline = json.dumps({"spec": {"activeDeadlineSeconds": 1}})
    assert "exceeded quota" in namespace.kubectl("patch", "pod", name, "-p", deadline, status=1)
    namespace.argo("terminate", "w")
    time.sleep(5)  # For the controller to be refused too.
    namespace.kubectl("patch", "quota", "ending", "-p", json.dumps({"spec": {"hard": {"pods": 1}}}))
    namespace.wait_for_end("w")
    wait_for(lambda: pod_of(namespace, "stopped")["status"]["phase"] == "Failed")
    assert namespace.kubectl("logs", name) == "began\n"
    assert namespace.kubectl("logs", pod_of(namespace, "over")["metadata"]["name"]) == "over\n"


def test_a_step_waits_for_a_registry_that_is_down(namespace):
    with socket.create_server((NODE_IP, 0)) as closed:
        image = f"{NODE_IP}:{closed.getsockname()[1]}/app:1"
    namespace.apply(
        together({"name": "app", "container": {"image": image}, "outputs": parameter("/p")})
    )
    wait_for_message(namespace, "app", "cannot reach")
    assert namespace.nodes("w")["app"]["phase"] == "Pending"
    namespace.argo("terminate", "w")
    namespace.wait_for_end("w")


def test_scripts_arguments_and_variables_of_any_size_arrive(namespace):
    def padded(kibibytes):
        return f"echo ran >/out #{'x' * (kibibytes << 10)}"

    def script(name, kibibytes):
        body = {"image": "busybox", "command": ["sh"], "source": padded(kibibytes)}
        return {"name": name, "script": body, "outputs": parameter("/out")}

    variable = shell("variable", 'wc -c <"${BIG#@}" >/out', outputs=parameter("/out"))
    variable["container"]["env"] = [{"name": "BIG", "value": "x" * (129 << 10)}]
    templates = [
        shell("under", padded(127), outputs=parameter("/out")),
        shell("over", padded(129), outputs=parameter("/out")),
        script("script", 129),
    ]
    nodes = run(namespace, together(variable, *templates))
    assert [value_of(nodes[each["name"]]) for each in templates] == ["ran"] * 3
    assert value_of(nodes["variable"]) == str(129 << 10)


def test_a_script_of_nearly_a_mebibyte_runs(namespace):
    script = {"image": "busybox", "command": ["sh"], "source": f"#{'x' * (900 << 10)}\nexit 7"}
    node = run(namespace, together({"name": "script", "script": script}))["script"]
    assert node["outputs"] == {"exitCode": "7"}


def test_a_step_ends_with_its_main_containers_however_they_die(namespace):
    eat = {"command": ["sh", "-c", "x=y; while :; do x=$x$x; done"], "image": "busybox"}
    eat["resources"] = {"limits": {"memory": "32Mi"}}
    after = {"name": "after", "image": "busybox", "command": ["true"], "dependencies": ["eat"]}
    lasting = {"name": "lasting", "image": "busybox", "command": ["sleep", "600"]}
    bad = {"name": "bad", "image": "busybox", "command": ["sh", "-c", "exit 5"]}
    artifact = {"artifacts": [{"name": "a", "path": "/out"}]}
    nodes = run(
        namespace,
        together(
            # A sidecar that starts only after `main` has ended is ended by the pod's deadline.
            shell("sidecar", "sleep 5", sidecars=[lasting]),
            {"name": "helped", "container": eat, "outputs": artifact},
            {"name": "set", "containerSet": {"containers": [eat | {"name": "eat"}, after]}},
            {"name": "pair", "containerSet": {"containers": [bad, lasting]}},
        ),
    )
    assert verdict(nodes["sidecar"]) == "Succeeded: "
    assert verdict(nodes["helped"]).startswith("Failed: main: OOMKilled (exit code 137)")
    assert verdict(nodes["set"]).startswith("Failed: eat: OOMKilled (exit code 137)")
    assert nodes["after"]["phase"] == "Failed"
    assert verdict(nodes["pair"]) == "Failed: bad: Error (exit code 5)"
    phases = ["Failed", "Failed", "Failed", "Succeeded"]
    wait_for(lambda: sorted(pod["status"]["phase"] for pod in namespace.all("pods")) == phases)


def test_a_step_that_cannot_begin_says_why_and_can_be_terminated(namespace):
    no_image = shell("image", "true")
    no_image["container"]["image"] = "absent-image:1"
    no_secret = shell("secret", "true", volumes=[{"name": "v", "secret": {"secretName": "gone"}}])
    no_secret["container"]["volumeMounts"] = [{"name": "v", "mountPath": "/v"}]
    no_node = shell("node", "true", nodeSelector={"absent": "label"})
    namespace.apply(together(no_image, no_secret, no_node, shell("running", SLEEP)))
    wait_for_message(namespace, "image", "absent-image:1")
    wait_for_message(namespace, "secret", 'secret "gone" not found')
    wait_for_message(namespace, "node", "Unschedulable")
    namespace.wait_for_node("w", "running", "Running")
    namespace.argo("terminate", "w")
    namespace.wait_for_end("w")
    pods = [node for node in namespace.nodes("w").values() if node["type"] == "Pod"]
    assert [node["phase"] for node in pods] == ["Failed"] * 4
    wait_for(lambda: [pod["status"]["phase"] for pod in namespace.all("pods")] == ["Failed"])
    assert namespace.tiphys("logs", "w", "--no-color").endswith(": began\n")


def evict(namespace, pod):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    path = f"/api/v1/namespaces/{namespace.name}/pods/{pod}/eviction"
    kubectl("create", "--raw", path, "-f", "-", stdin=json.dumps(eviction))


def test_a_step_evicted_before_it_runs_or_while_it_saves_outputs_ends_with_the_cause(namespace):
    # It takes the upload's connection, and never answers.
    with socket.create_server((NODE_IP, 0)) as repository:
        repository.settimeout(120)
        address = f"http://{NODE_IP}:{repository.getsockname()[1]}/out"
        artifact = {"name": "out", "path": "/tmp/out", "http": {"url": address}}
        saving = shell("saving", "echo hi >/tmp/out", outputs={"artifacts": [artifact]})
        pending = {"name": "pending", "container": {"image": "absent:1", "command": ["true"]}}
        members = [
            shell("a", SLEEP)["container"] | {"name": "main"},
            shell("b", "true")["container"] | {"name": "later", "dependencies": ["main"]},
        ]
        several = {"name": "set", "containerSet": {"containers": members}}
        brief = json.dumps({"terminationGracePeriodSeconds": 2})
        namespace.apply(together(saving, pending, several, podSpecPatch=brief))
        with repository.accept()[0]:
            namespace.wait_for_node("w", "main", "Running")
            wait_for_message(namespace, "pending", "Image")
            for name in ("saving", "pending", "set"):
                evict(namespace, pod_of(namespace, name)["metadata"]["name"])
            namespace.wait_for_end("w")
    nodes = namespace.nodes("w")
    for name in ("saving", "pending", "set"):
        assert verdict(nodes[name]).startswith("Failed: EvictionByEvictionAPI"), name
    assert {nodes[name]["phase"] for name in ("main", "later")} <= {"Failed", "Error"}
    wait_for(lambda: not namespace.all("pods"))


def test_an_evicted_step_fails_and_a_vanished_one_errs(namespace):
    namespace.apply(together(shell("evicted", SLEEP), shell("forced", SLEEP)))
    for name in ("evicted", "forced"):
        namespace.wait_for_node("w", name, "Running")
    evicted, forced = (
        pod_of(namespace, name)["metadata"]["name"] for name in ("evicted", "forced")
    )
    evict(namespace, evicted)
    namespace.kubectl("delete", "pod", forced, "--force", "--grace-period=0", "--wait=false")
    namespace.wait_for_end("w")
    nodes = namespace.nodes("w")
    assert verdict(nodes["evicted"]).startswith("Failed: EvictionByEvictionAPI")
    assert verdict(nodes["forced"]) == "Error: pod deleted"
    wait_for(lambda: not namespace.all("pods"))


def test_steps_and_claims_wait_for_quota(namespace):
    namespace.kubectl("create", "quota", "room", "--hard=pods=1,requests.storage=1Mi")
    storage = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "2Mi"}}}
    claims = [{"metadata": {"name": "work"}, "spec": storage}]
    templates = [shell(name, "true") for name in "abc"]
    budget, pod_gc = {"minAvailable": 9}, {"strategy": "OnWorkflowSuccess"}
    namespace.apply(
        together(*templates, volumeClaimTemplates=claims, podDisruptionBudget=budget, podGC=pod_gc)
    )
    wait_for_message(namespace, "a", "exceeded quota: room")
    more = json.dumps({"spec": {"hard": {"requests.storage": "2Mi"}}})
    namespace.kubectl("patch", "quota", "room", "-p", more)
    namespace.wait_for_end("w")
    assert {node["phase"] for node in namespace.nodes("w").values()} == {"Succeeded"}
    wait_for(lambda: not namespace.all("pods,pvc,pdb"))


def test_a_denial_ends_the_step_with_its_words(namespace):
    kubectl("label", "namespace", namespace.name, "pod-security.kubernetes.io/enforce=restricted")
    node = run(namespace, together(shell("denied", "true")))["denied"]
    assert node["phase"] == "Error"
    assert 'violates PodSecurity "restricted' in node["message"]


def test_a_step_waits_out_a_webhook_that_is_down(namespace):
    hook = {
        "name": "down.tiphys.io",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": namespace.name, "name": "absent"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace.name}},
        "rules": [
            {
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "operations": ["CREATE"],
                "resources": ["pods"],
            }
        ],
    }
    kind = "ValidatingWebhookConfiguration"
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind}
    namespace.apply(head | {"metadata": {"name": namespace.name}, "webhooks": [hook]})
    try:
        probe = ["kubectl", "-n", namespace.name, "run", "p", "--image=busybox", "--dry-run=server"]
        wait_for(lambda: subprocess.run(probe, capture_output=True).returncode)
        namespace.apply(together(shell("patient", "true")))
        wait_for_message(namespace, "patient", "failed calling webhook")
    finally:
        kubectl("delete", kind, namespace.name)
    namespace.wait_for_node("w", "patient", "Succeeded")


def test_the_executors_own_account_reports_for_a_step_that_has_no_token(namespace):
    namespace.kubectl("create", "serviceaccount", "reporter")
    grant_results(namespace, "reporter")
    annotations = {"kubernetes.io/service-account.name": "reporter"}
    token = {"name": "reporter.service-account-token", "annotations": annotations}
    kind = "kubernetes.io/service-account-token"
    namespace.apply({"apiVersion": "v1", "kind": "Secret", "metadata": token, "type": kind})
    script = "test ! -e /var/run/secrets && head -c 6000 /dev/urandom | base64 -w0 >/out"
    manifest = together(
        shell("large", script, outputs=parameter("/out")),
        automountServiceAccountToken=False,
        executor={"serviceAccountName": "reporter"},
    )
    assert len(value_of(run(namespace, manifest)["large"])) == 8000


def test_artifacts_are_deleted_by_a_pod_that_needs_no_rights(namespace):
    namespace.apply(REPOSITORY_LOGIN)
    outputs = {"artifacts": [{"name": "a", "path": "/out"}]}
    collected = {"strategy": "OnWorkflowCompletion"}
    nodes = run(namespace, together(shell("save", ">/out", outputs=outputs), artifactGC=collected))
    assert nodes["save"]["outputs"]["artifacts"][0]["deleted"] is True
    wait_for(lambda: len(namespace.all("pods")) == 1)


def test_a_namespace_goes_though_its_workflow_runs_and_has_artifacts_to_delete(namespace):
    outputs = {"artifacts": [{"name": "a", "path": "/out"}]}
    templates = shell("save", ">/out", outputs=outputs), shell("running", SLEEP)
    collected = {"strategy": "OnWorkflowDeletion"}
    namespace.apply(REPOSITORY_LOGIN, together(*templates, artifactGC=collected))
    namespace.wait_for_node("w", "save", "Succeeded")
    namespace.wait_for_node("w", "running", "Running")
    assert namespace.get("w")["metadata"]["finalizers"]
    namespace.kubectl("delete", "namespace", namespace.name, "--wait=false")
    wait_for(lambda: f"namespace/{namespace.name}" not in namespace.kubectl("get", "ns", "-o=name"))


def test_deleting_a_running_workflow_leaves_no_pod(namespace):
    namespace.apply(together(shell("running", SLEEP)))
    namespace.wait_for_node("w", "running", "Running")
    namespace.argo("delete", "w")
    wait_for(lambda: not namespace.all("pods"))


PLUGIN = """
import json, http.server
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        assert self.headers["Authorization"] == "Bearer " + open("/var/run/argo/token").read()
        outputs = {"result": asked["template"]["plugin"]["hello"]["to"]}
        node = {"phase": "Succeeded", "outputs": outputs}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"node": node}).encode())
http.server.HTTPServer(("", 4355), Handler).serve_forever()
"""


def test_an_executor_plugin_runs_beside_its_step(namespace, replicas):
    container = {"name": "hello", "image": "python", "command": ["python", "-c", PLUGIN]}
    container["ports"] = [{"containerPort": 4355}]
    plugin = config_map("hello-executor-plugin", **{"sidecar.container": json.dumps(container)})
    plugin["metadata"]["labels"] = {"workflows.argoproj.io/configmap-type": "ExecutorPlugin"}
    namespace.apply(plugin)
    replicas.start(ARGO_EXECUTOR_PLUGINS="true")
    node = run(namespace, together({"name": "greet", "plugin": {"hello": {"to": "you"}}}))["greet"]
    assert (verdict(node), node["outputs"]) == ("Succeeded: ", {"result": "you"})
