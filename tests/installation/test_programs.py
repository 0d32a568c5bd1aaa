"""Telling Argo's programs and ours from other Deployments, and reading what they are told."""

import pytest

from tiphys.installation.manifests import Scope
from tiphys.installation.programs import programs_in
from tiphys.installation.settings import check_settings
from tiphys.spec.types.kinds import ConfigMap


def found(image, metadata=None, **container):
    pod = {"spec": {"containers": [{"image": image} | container]}}
    metadata = {"name": "d", "namespace": "home"} | (metadata or {})
    return programs_in([{"kind": "Deployment", "metadata": metadata, "spec": {"template": pod}}])


@pytest.mark.parametrize(
    ("image", "words", "expected"),
    [
        ("quay.io/argoproj/workflow-controller:v3.7.1", [], ["Argo's controller"]),
        ("mirror:5000/renamed@sha256:1", ["/bin/workflow-controller"], ["Argo's controller"]),
        ("quay.io/argoproj/argocli:v4.1.2", ["argo", "server"], ["Argo's server"]),
        ("r.example/renamed:1", ["tiphys", "server", "--kube"], ["our server"]),
        ("quay.io/argoproj/argocd:v3", ["argocd-server"], []),
        ("quay.io/argoproj/argo-events:v1", ["argo-events", "controller"], []),
        ("minio/minio", ["minio", "server"], []),
    ],
)
def test_what_a_deployment_runs(image, words, expected):
    owners = {True: "Argo's", False: "our"}
    assert [f"{owners[p.is_argo]} {p.role}" for p in found(image, command=words)] == expected


def test_flags_are_read_as_go_reads_them():
    words = ["--loglevel", "info", "server", "--auth-mode", "server", "--auth-mode=sso"]
    [server] = found("argocli", args=[*words, "--secure=false", "--namespaced", "--port", "80"])
    assert server.flag("auth-mode") == ["server", "sso"]
    assert (server.last("loglevel"), server.last("port")) == ("info", "80")
    assert not server.is_on("secure", default=True)
    server.variables["ARGO_MANAGED_NAMESPACE"] = "work"
    server.config_map = ConfigMap(data={"config": "instanceID: 7\nparalelism: 1\n"})
    assert server.scope == Scope("home", "work", "7")


@pytest.mark.parametrize(
    ("metadata", "tool"),
    [
        ({"annotations": {"argocd.argoproj.io/tracking-id": "x"}}, "Argo CD"),
        ({"managedFields": [{"manager": "argocd-controller"}]}, "Argo CD"),
        ({"labels": {"helm.toolkit.fluxcd.io/name": "x"}}, "Flux"),
        ({"labels": {"app.kubernetes.io/managed-by": "Helm"}}, ""),
        ({"annotations": {"argocd.argoproj.io/sync-wave": "1"}}, ""),
    ],
)
def test_a_gitops_tool_is_known_by_its_marks(metadata, tool):
    assert found("workflow-controller", metadata)[0].deployment.gitops_tool == tool


def test_one_bad_setting_hides_no_other():
    data = {
        "paralelism": "1",
        "parallelism": "5",
        "persistence": "mysql: {host: h, database: d, options: {tls: custom}}\narchiveTTL: soon",
        "initlessPod": "enabled: true",
    }
    config, problems = check_settings(ConfigMap(data=data))
    assert config.parallelism == 5
    for problem, word in zip(
        problems, ("paralelism", "archiveTTL", "tls", "initlessPod"), strict=True
    ):
        assert word in problem.describe()
    assert [each.is_error for each in problems] == [True, True, True, False]
