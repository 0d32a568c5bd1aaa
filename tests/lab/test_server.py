"""The server on a cluster: the suites of tests/server, and RBAC."""

import json
import secrets
import ssl
from contextlib import ExitStack

import pytest

from tests.support.lab.cluster import Namespace, kubectl, skip_outside_the_lab
from tests.support.lab.replicas import Replicas
from tests.support.lab.served import (
    ArgoServer,
    ClusterServer,
    add_account,
    allow_cluster_templates,
    define_kind,
)
from tests.support.server import api_suite, cli_suite, events_suite, grpc_suite, hera_suite
from tests.support.server.grpc_client import GrpcClient
from tests.support.server.harness import (
    ARGO,
    config_map,
    manifest,
    paused,
    secret,
    shell,
    spec_of,
    unique,
    wait_for,
)
from tests.support.server.provider import log_in, running_provider, sso_objects
from tests.support.sql.servers import Postgres

pytestmark = [pytest.mark.lab, pytest.mark.filterwarnings("ignore:Unverified HTTPS")]

REPOSITORY = {
    "endpoint": "10.200.0.1:9000",
    "bucket": "my-bucket",
    "insecure": True,
    "accessKeySecret": {"name": "s3", "key": "user"},
    "secretKeySecret": {"name": "s3", "key": "password"},
}
# Argo's server does not list a workflow that is archived, and cannot read our archive. So those
# that the command lines list, which have the label `run`, stay out of it.
ARCHIVING = {
    "archive": True,
    "archiveLabelSelector": {"matchExpressions": [{"key": "run", "operator": "DoesNotExist"}]},
}
READING = [{"apiGroups": ["argoproj.io"], "resources": ["workflows"], "verbs": ["get", "list"]}]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    skip_outside_the_lab()
    if not (program := Postgres.find()):
        pytest.skip("needs PostgreSQL: run .ci/setup/50-databases.sh")
    folder, place = tmp_path_factory.mktemp("server"), Namespace(f"test-{secrets.token_hex(4)}")
    with ExitStack() as stack:
        kubectl("create", "namespace", place.name)
        stack.callback(kubectl, "delete", "namespace", place.name, "--wait=false")
        stack.callback((postgres := Postgres(program)).close)
        database = postgres.new_database()
        settings = {
            "persistence": database.settings | ARCHIVING,
            "synchronization": database.settings | {"enableAPI": True, "controllerName": "test"},
            "artifactRepository": {"s3": REPOSITORY},
        }
        place.apply(
            secret("database", **database.secret),
            secret("s3", user="admin", password="password"),
            config_map("workflow-controller-configmap", config=json.dumps(settings)),
        )
        token = add_account(place, "user")
        allow_cluster_templates(place, "user")
        stack.callback(kubectl, "delete", "clusterrole,clusterrolebinding", place.name)
        stack.callback((replicas := Replicas(place, folder)).close)
        replicas.start(LEADER_ELECTION_DISABLE="true")
        server = stack.enter_context(ClusterServer(folder, place, token=token))
        yield server
    assert server.errors() == []


class TestApi(api_suite.Api):
    pass


@pytest.fixture(scope="module")
def client(server):
    """The server's certificate is self-signed, so it is trusted as it is found."""
    host, port = server.address.rsplit(":", 1)
    with GrpcClient(server, ssl.get_server_certificate((host, int(port))).encode()) as client:
        yield client


class TestGrpc(grpc_suite.Grpc):
    pass


class TestHera(hera_suite.Hera):
    pass


class TestArgoEvents(events_suite.ArgoEvents):
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def kinds(cls, server):
        for kind in ("Sensor", "EventSource"):
            define_kind(kind)

    @pytest.fixture
    def run_pod(self, server):
        def run_pod(name, labels, lines):
            container = {"name": "main", "image": "busybox", "command": ["printf", "%s\\n", *lines]}
            metadata = {"name": name, "labels": labels}
            spec = {"containers": [container], "restartPolicy": "Never"}
            server.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
            wait_for(lambda: server.place.get(name, "pod")["status"]["phase"] == "Succeeded")

        return run_pod


class TestArgoCli(cli_suite.ArgoCli):
    @pytest.fixture
    def cli(self, server):
        return server.argo


@pytest.mark.manual
class TestOwnCliThroughArgosServer(cli_suite.EveryVerb):
    test_running_again_live_and_from_the_archive = None  # Argo cannot read our archive's tables.

    @pytest.fixture(scope="class")
    @classmethod
    def server(cls, server, tmp_path_factory):
        settings = {"instanceID": server.namespace, "artifactRepository": {"s3": REPOSITORY}}
        server.apply(config_map("argo", config=json.dumps(settings)))
        argo = ArgoServer(tmp_path_factory.mktemp("argo"), server.place)
        yield argo
        argo.stop()

    @pytest.fixture
    def cli(self, server):
        return server.tiphys


def test_every_route_refuses_another_namespaces_token(server, client, namespace):
    stranger, name = add_account(namespace, "stranger"), unique("private")
    outputs = {"artifacts": [{"name": "x", "path": "/etc/hostname"}]}
    spec = spec_of(shell("main", "echo private", outputs=outputs))
    uid = server.archive_only(server.create(spec, name))
    server.wait_for_end(server.create(spec, name))
    cron = {"schedules": ["0 0 29 2 *"], "workflowSpec": spec}
    binding = {"event": {"selector": "true"}}
    bodies = {
        "/workflows/": {"workflow": manifest("Workflow", name, spec)},
        "/workflow-templates/": {"template": manifest("WorkflowTemplate", name, spec)},
        "/cluster-": {"template": manifest("ClusterWorkflowTemplate", name, spec)},
        "/cron-": {"cronWorkflow": manifest("CronWorkflow", name, cron)},
        "/workflow-event-bindings/": {"binding": manifest("WorkflowEventBinding", name, binding)},
        "/sync/": {"type": "DATABASE", "key": "x", "limit": 1},
        "/submit": {"resourceKind": "WorkflowTemplate", "resourceName": name},
    }
    parts = {"namespace": server.namespace, "uid": uid, "artifactDiscriminator": "outputs"}
    parts |= {"idDiscriminator": "archived-workflows", "id": uid, "name": name, "nodeId": name}
    answered = {}
    for route in api_suite.GUARDED:
        path = api_suite.filled(route, **parts)
        if path.startswith("/tiphys/"):
            continue  # The UI's routes have their own tests.
        body = {k: v for part, body in bodies.items() if part in path for k, v in body.items()}
        answer = server.request(route.method, f"{path}?type=DATABASE", body, token=stranger)
        if answer.status_code != 403:
            answered[route.operation or path] = answer.status_code
    # These tell nothing of any namespace. A lint reads templates only with the caller's rights.
    harmless = {name for name in answered if name.startswith("Info") or "_Lint" in name}
    assert answered == dict.fromkeys(harmless, 200)
    grpc_suite.assert_refused(client, stranger, name, uid)
    for path in ("workflows/{ns}/@latest", f"workflows/{namespace.name}/{name}?uid={uid}"):
        assert "private" not in server.request("GET", path, token=stranger).text.replace(name, "")
    assert server.get(name)["status"]["phase"] == "Succeeded"
    server.call("GET", f"archived-workflows/{uid}")


def test_a_refusal_is_a_403_that_names_the_verb_and_the_resource(server):
    """F1c."""
    reader = add_account(server.place, "reader", READING)
    name = server.create(spec_of(shell("main", "false")))
    server.wait_for_end(name)
    assert name in server.names(token=reader)
    for method, path, words in (
        ("PUT", f"workflows/{{ns}}/{name}/retry", 'cannot update resource "workflows"'),
        ("GET", f"workflows/{{ns}}/{name}/log", "not allowed to get pods/log"),
        ("GET", "workflow-events/{ns}", "not allowed to watch workflows"),
    ):
        answer = server.call(method, path, token=reader, status=403)
        assert (answer["code"], words in answer["message"]) == (7, True)


def test_the_previous_log_of_a_sidecar_that_restarted(server):
    volume = {"volumeMounts": [{"name": "shared", "mountPath": "/s"}]}
    script = "[ -e /s/ran ] && { echo second; exec sleep 600; }; touch /s/ran; echo first; exit 1"
    sidecar = shell("", script)["container"] | volume | {"name": "flaky", "restartPolicy": "Always"}
    volumes = [{"name": "shared", "emptyDir": {}}]
    name = server.create(
        spec_of(shell("main", "sleep 600", initContainers=[sidecar]), volumes=volumes)
    )
    wait_for(lambda: "second" in server.tiphys("logs", name, "-c", "flaky"))
    for cli in (server.tiphys, server.argo):
        assert cli("logs", name, "-c", "flaky", "--previous", "--no-color").split()[1:] == ["first"]
    assert server.place.tiphys("logs", name, "-c", "flaky", "-p").split()[1:] == ["first"]
    server.call("DELETE", f"workflows/{{ns}}/{name}")


def test_a_workflow_that_is_deleted_with_orphan_leaves_its_finished_pod(server):
    name = server.create(spec_of(shell("main", "true")))
    server.wait_for_end(name)
    wait_for(lambda: not server.place.get(name, "pod")["metadata"].get("finalizers"))
    server.archive_only(name, deleteOptions__propagationPolicy="Orphan", force="true")
    wait_for(lambda: name not in server.names(archived="false"))
    metadata = server.place.get(name, "pod")["metadata"]
    assert metadata.keys().isdisjoint({"ownerReferences", "deletionTimestamp"})


def test_labels_record_who_acted_and_cannot_be_forged(server):
    name = server.create(paused(), labels={ARGO + "creator-email": "forged"})
    labels = server.call("PUT", f"workflows/{{ns}}/{name}/terminate")["metadata"]["labels"]
    who = f"system-serviceaccount-{server.namespace}-user"
    assert (labels[ARGO + "creator"], labels[ARGO + "actor"]) == (who, who)
    assert (labels[ARGO + "action"], labels.get(ARGO + "creator-email")) == ("Terminate", None)
    with server.stream(
        "stream/events/{ns}", listOptions__fieldSelector=f"involvedObject.name={name}"
    ) as events:
        assert next(events)["reason"].startswith("Workflow")


def test_sso_maps_groups_to_service_accounts(namespace, tmp_path):
    rule, precedence = ARGO + "rbac-rule", ARGO + "rbac-rule-precedence"
    add_account(namespace, "admin", annotations={rule: "'ops' in groups", precedence: "1"})
    add_account(namespace, "reader", READING, {rule: "'dev' in groups"})
    body = {"workflow": manifest("Workflow", "by-sso", spec_of())}
    with running_provider() as issuer:
        namespace.apply(*sso_objects(issuer, rbac={"enabled": True}))
        flags = (tmp_path, namespace, "--auth-mode=sso", "--secure=false")
        with ClusterServer(*flags) as first:
            ops, dev, other = (log_in(first, user) for user in ("dev-ops", "dev", "other"))
        with ClusterServer(*flags) as server:  # Sessions hold on another replica.
            assert server.call("GET", "userinfo", token=ops)["serviceAccountName"] == "admin"
            server.call("POST", "workflows/{ns}", body, token=dev, status=403)
            labels = server.call("POST", "workflows/{ns}", body, token=ops)["metadata"]["labels"]
            assert labels[ARGO + "creator-email"] == "dev-ops.at.example.com"
            assert server.names(token=dev) == ["by-sso"]
            server.call("GET", "workflows/{ns}", token=other, status=403)
            server.call("GET", "workflows/{ns}", token="", status=401)
