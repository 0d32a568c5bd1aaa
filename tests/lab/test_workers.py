"""Steps that share real pods, under the deployed controller. No account here has any right."""

import json
import subprocess

import pytest

from lab.layout import KUBELAB, NODE_IP
from tests.support.lab.cluster import call, kubectl, shell, wait_for, workflow
from tests.support.lab.steps import REPOSITORY_LOGIN, RESTRICTED, parameter, value_of, verdict

pytestmark = pytest.mark.lab


def in_turn(*templates, **spec):
    """A workflow `w` that runs one template after another, whichever of them fail."""
    go_on = {"continueOn": {"failed": True, "error": True}}
    calls = [[{"name": each["name"], "template": each["name"]} | go_on] for each in templates]
    written = workflow("w", {"name": "main", "steps": calls}, *templates, **spec)
    written["metadata"]["annotations"] = {"tiphys.io/reuse-pods": "true"}
    return written


def having(template, **container):
    return template | {"container": template["container"] | container}


def run(namespace, manifest):
    namespace.apply(manifest)
    namespace.wait_for_end("w")
    wait_for(lambda: not any(pod["metadata"].get("finalizers") for pod in namespace.all("pods")))
    return namespace.nodes("w")


def pods(namespace):
    """The templates that got pods of their own, and "worker" for each worker."""
    return sorted(pod["metadata"]["name"].split("-")[1] for pod in namespace.all("pods"))


def own_pods(namespace):
    """A busy machine may leave a worker idle between two steps for so long that it is replaced."""
    assert 1 <= pods(namespace).count("worker") <= 2
    return [name for name in pods(namespace) if name != "worker"]


def log_of(namespace, step):
    lines = namespace.tiphys("logs", "w", step, "--no-color").splitlines()
    return [line.partition(": ")[2] for line in lines]


def secret(name, **data):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}


def test_each_step_has_its_own_outputs_variables_files_processes_and_log(namespace):
    scratch = {"volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]}
    variables = [{"name": "A", "value": "x"}, {"name": "B", "value": "$(A)$$(A)$(PATH)"}]
    first = "echo one; echo $B >/tmp/out; touch /scratch/f; (setsid sleep 600 &); printf last >&2"
    looks = 'echo "[$A] [$(ls /scratch)] [$(pidof sleep)]" >/tmp/seen; echo two'
    templates = [
        having(shell("first", first, outputs=parameter("/tmp/out")), env=variables),
        shell("stale", "true", outputs=parameter("/tmp/out")),
        shell("looks", looks, outputs=parameter("/tmp/seen")),
        shell("fails", "printf why >/dev/termination-log; exit 3"),
        shell("slow", "sleep 600", activeDeadlineSeconds=1),
        having(shell("absent", ""), command=["no-such-program"]),
        shell("image", "true", outputs=parameter("/etc/passwd")),
        shell("spies", "cat /proc/1/environ || echo x >/proc/1/fd/0 || exit 7"),
    ]
    script = {"image": "busybox", "command": ["sh"], "source": "echo $((6 * 7))"} | scratch
    templates = [
        *(having(each, **scratch) for each in templates),
        {"name": "script", "script": script},
    ]
    nodes = run(namespace, in_turn(*templates, volumes=[{"name": "scratch", "emptyDir": {}}]))
    assert value_of(nodes["first"]) == "x$(A)$(PATH)"
    assert verdict(nodes["stale"]).startswith("Error: wait: Error (exit code 64): output parameter")
    assert value_of(nodes["looks"]) == "[] [] []"
    assert verdict(nodes["fails"]) == "Failed: main: Error (exit code 3): why"
    assert verdict(nodes["slow"]).endswith("longer than the specified deadline")
    assert "failed to find name in PATH" in verdict(nodes["absent"])
    assert value_of(nodes["image"]).startswith("root:")
    assert nodes["spies"]["outputs"]["exitCode"] == "7"
    assert own_pods(namespace) == []
    assert [log_of(namespace, step) for step in ("first", "looks", "script")] == [
        ["one", "last"],
        ["two"],
        ["42"],
    ]
    assert "x$(A)" not in namespace.kubectl("logs", "-l", "tiphys.io/worker", "--tail=-1")
    assert "Steps in workers:    9" in namespace.tiphys("report", "w")


def test_artifacts_and_archived_logs_pass_through_one_worker(namespace):
    namespace.apply(REPOSITORY_LOGIN)
    folder = {"artifacts": [{"name": "a", "path": "/tmp/a"}]}
    make = shell("make", "mkdir /tmp/a; echo 1 >/tmp/a/f; echo made", outputs=folder)
    take = shell("take", "cat /in/deep/f >/tmp/p; ls /argo/secret", outputs=parameter("/tmp/p"))
    take["inputs"] = {"artifacts": [{"name": "a", "path": "/in/deep"}]}
    hidden = shell("hidden", "cat /etc/passwd >/tmp/p", outputs=parameter("/tmp/p"))
    hidden["inputs"] = {"artifacts": [{"name": "a", "path": "/etc/passwd", "raw": {"data": "x"}}]}
    missing = shell(
        "missing", "true", inputs={"artifacts": [{"name": "a", "path": "/m", "s3": {"key": "no"}}]}
    )
    gone = shell("gone", "test ! -e /in/deep")
    written = in_turn(
        make, take, gone, shell("stale", "true", outputs=folder), missing, hidden, archiveLogs=True
    )
    given = {"artifacts": [{"name": "a", "from": "{{steps.make.outputs.artifacts.a}}"}]}
    written["spec"]["templates"][0]["steps"][1][0]["arguments"] = given
    nodes = run(namespace, written)
    assert value_of(nodes["take"]) == "1"
    assert nodes["take"]["phase"] == "Failed"  # It found no folder of Secrets.
    assert nodes["gone"]["phase"] == "Succeeded"
    assert "output artifact 'a': open /tmp/a: no such file" in verdict(nodes["stale"])
    assert verdict(nodes["missing"]).startswith("Error: init: Error (exit code 64)")
    assert (value_of(nodes["hidden"]), own_pods(namespace)) == ("x", ["hidden"])
    assert "the image has files at /etc/passwd" in namespace.tiphys("why", "w", "hidden")
    namespace.kubectl("delete", "pods", "--all")
    assert log_of(namespace, "make") == ["made"]


def test_a_restricted_image_with_no_shell_shares_a_pod(namespace):
    call(KUBELAB, "image", "only-echo:1", "--add", "/bin/busybox:/echo", "--entrypoint", "/echo")
    kubectl("label", "namespace", namespace.name, "pod-security.kubernetes.io/enforce=restricted")
    container = {"image": "only-echo:1", "command": ["/echo"], "securityContext": RESTRICTED}
    steps = [{"name": word, "container": container | {"args": [word]}} for word in ("a", "b")]
    nodes = run(namespace, in_turn(*steps, automountServiceAccountToken=False))
    assert [nodes[word]["phase"] for word in "ab"] == ["Succeeded"] * 2
    assert (own_pods(namespace), log_of(namespace, "b")) == ([], ["b"])


def test_no_step_can_read_the_secret_of_another(namespace):
    namespace.apply(secret("s", key="hunter2"))
    source = {"name": "S", "valueFrom": {"secretKeyRef": {"name": "s", "key": "key"}}}
    reader = having(
        shell("reader", "echo $S$P_key >/tmp/p", outputs=parameter("/tmp/p")),
        env=[source],
        envFrom=[{"prefix": "P_", "secretRef": {"name": "s"}}],
    )
    search = "! (env; cat /proc/[0-9]*/environ /tmp/*) 2>&1 | grep 'hunter[2]'"
    nodes = run(namespace, in_turn(reader, shell("other", search)))
    assert value_of(nodes["reader"]) == "hunter2hunter2"
    assert (nodes["other"]["phase"], pods(namespace)) == ("Succeeded", ["worker", "worker"])


def test_a_step_that_runs_out_of_memory_fails_alone(namespace):
    small = {"resources": {"limits": {"memory": "48Mi"}}}
    scripts = {"before": "true", "greedy": "tail /dev/zero", "after": "true"}
    nodes = run(namespace, in_turn(*(having(shell(*each), **small) for each in scripts.items())))
    assert verdict(nodes["greedy"]) == "Failed: main: OOMKilled (exit code 137)"
    assert nodes["after"]["phase"] == "Succeeded"
    assert pods(namespace)[:2] == ["worker", "worker"]


def test_a_running_step_is_followed_and_terminated_and_no_pod_can_reach_its_worker(namespace):
    listening = "cat /proc/net/tcp /proc/net/tcp6 /proc/net/udp | grep -vc local_address"
    waits = f"echo sockets: $({listening}); trap 'echo stopped; exit 1' TERM; sleep 600 & wait"
    namespace.apply(in_turn(shell("before", "echo before"), shell("waits", waits)))
    namespace.wait_for_node("w", "waits", "Running")
    worker = namespace.all("pods")[0]["metadata"]["name"]
    stranger = f"--as=system:serviceaccount:{namespace.name}:default"
    assert "forbidden" in namespace.kubectl("attach", "-i", worker, stranger, stdin="", status=1)
    command = ["tiphys", "--kube", "-n", namespace.name, "logs", "-f", "--no-color", "w", "waits"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as following:
        assert following.stdout.readline().endswith(": sockets: 0\n")
        namespace.tiphys("terminate", "w")
        assert following.stdout.read().split()[1:] == ["stopped"]
    assert namespace.wait_for_end("w")["phase"] == "Failed"
    wait_for(lambda: namespace.get(worker, "pod")["status"]["phase"] == "Failed")


def test_a_worker_needs_no_network_so_no_network_policy_is_in_its_way(namespace):
    """The lab enforces no policy. A pod with no interface is stricter than any of them."""
    may_cut = {"securityContext": {"capabilities": {"add": ["NET_ADMIN"]}}}
    scripts = {
        "cut": "ip link delete eth0",
        "after": "ls /sys/class/net | grep -c eth >/tmp/p; echo still here",
    }
    cut, after = (having(shell(*each), **may_cut) for each in scripts.items())
    nodes = run(namespace, in_turn(cut, after | {"outputs": parameter("/tmp/p")}))
    assert (nodes["cut"]["phase"], value_of(nodes["after"])) == ("Succeeded", "0")
    assert log_of(namespace, "after") == ["still here"]


def test_a_deleted_worker_fails_its_step_and_the_retry_gets_another(namespace):
    script = "[ {{retries}} = 1 ] || sleep 600"
    namespace.apply(in_turn(shell("step", script, retryStrategy={"limit": 1})))
    namespace.wait_for_node("w", "step(0)", "Running")
    namespace.kubectl("delete", "pods", "--all", "--wait=false")
    namespace.wait_for_end("w")
    nodes = namespace.nodes("w")
    assert verdict(nodes["step(0)"]).startswith("Failed: pod deleted")
    assert nodes["step(1)"]["phase"] == "Succeeded"


def test_http_steps_share_one_worker_unasked_and_their_answers_stay_out_of_its_log(namespace):
    urls = [f"http://{NODE_IP}:9000/{path}" for path in ("healthz", "my-bucket/absent") * 5]
    item = {"parameters": [{"name": "url", "value": "{{item}}"}]}
    loop = {"name": "each", "template": "get", "arguments": item, "withItems": urls}
    get = {
        "name": "get",
        "inputs": {"parameters": [{"name": "url"}]},
        "http": {"url": "{{inputs.parameters.url}}"},
    }
    nodes = run(namespace, workflow("w", {"name": "main", "steps": [[loop]]}, get))
    steps = [node for node in nodes.values() if node["type"] == "HTTP"]
    assert (
        sorted(map(verdict, steps))
        == ["Failed: received non-2xx response code: 403"] * 5 + ["Succeeded: "] * 5
    )
    assert "AccessDenied" in json.dumps(steps)
    assert own_pods(namespace) == []
    assert "AccessDenied" not in namespace.kubectl("logs", "-l", "tiphys.io/worker", "--tail=-1")
