"""Servers of a cluster, which share only the API server."""

import base64

import pytest
import requests

from tests.support.server import provider, session_suite
from tests.support.server.fake_cluster import FakeCluster
from tests.support.server.harness import ARGO, manifest, spec_of, wait_for
from tests.support.server.session_suite import (
    ending_of,
    header_of,
    log_in,
    log_out,
    open_watch,
    status,
)

MODES = ("--auth-mode=client", "--auth-mode=sso")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with provider.running_provider() as issuer, FakeCluster(tmp_path_factory.mktemp("k")) as it:
        login, settings = provider.sso_objects(issuer)
        data = {k: base64.b64encode(v.encode()).decode() for k, v in login["stringData"].items()}
        it.create("secrets", {"kind": "Secret", "metadata": login["metadata"], "data": data})
        it.create("configmaps", settings)
        yield it


@pytest.fixture(scope="module")
def replicas(cluster):
    with cluster.replica(*MODES) as first, cluster.replica(*MODES) as second:
        yield first, second
    assert first.errors() + second.errors() == []


class TestOnReplicas(session_suite.Sessions):
    pass


def test_a_logout_ends_a_single_sign_on_session(replicas):
    first, second = replicas
    ended, kept = ({"Authorization": provider.log_in(first, "dev")} for _ in range(2))
    with open_watch(second, ended) as watch:
        assert log_out(first, ended).status_code == 200
        assert (status(second, ended), status(second, kept), ending_of(watch)) == (401, 200, 401)


def test_the_editor_saves_on_a_cluster_with_the_callers_labels(replicas):
    first, _ = replicas
    first.call(
        "POST",
        "workflow-templates/{ns}",
        {"template": manifest("WorkflowTemplate", "t", spec_of())},
    )
    path = "/tiphys/v1/text/WorkflowTemplate/{ns}/t"
    draft = first.call("GET", path)
    for name in ("one", "two"):
        edit = draft | {"text": draft["text"].replace("main", name)}
        draft["base"] = first.call("PUT", path, edit, token="Bearer bob")
    stored = first.call("GET", "workflow-templates/{ns}/t")
    labels = stored["metadata"]["labels"]
    assert stored["spec"]["entrypoint"] == "two"
    assert (labels[ARGO + "creator"], labels[ARGO + "actor"]) == ("alice", "bob")


def test_a_session_has_its_tokens_identity(replicas):
    first, second = replicas
    answer = second.request("GET", "userinfo", token="", headers=log_in(first, "bob"))
    assert answer.json() == {"subject": "bob"}


def test_without_the_right_a_logout_fails_and_says_why(cluster, replicas, monkeypatch):
    first, second = replicas
    monkeypatch.setattr(cluster, "refused", {("PUT", "secrets")})
    session = log_in(first)
    answer = log_out(first, session)
    assert (answer.status_code, answer.cookies.keys()) == (403, [])
    assert "not logged out" in answer.text
    assert "update the Secret argo/tiphys-sso" in answer.text
    cluster.refused = set()
    assert log_out(first, session).status_code == 200
    assert status(second, session) == 401


def test_deleting_the_secret_ends_every_session_and_revives_none(cluster, replicas):
    first, second = replicas
    ended, live = log_in(first), log_in(first)
    log_out(first, ended)
    with open_watch(second, live) as watch:
        cluster.delete("secrets", "tiphys-sso")
        assert ending_of(watch) == 401
    wait_for(lambda: status(first, live) == 401)
    assert [status(second, each) for each in (ended, live, log_in(first))] == [401, 401, 200]


def test_two_installations_in_one_namespace_keep_separate_sessions(cluster, replicas):
    first, _ = replicas
    with cluster.replica("--instanceid=other") as other, requests.Session() as browser:
        log_in(first, browser=browser)
        assert status(other, header_of(browser.cookies)) == 401
        log_in(other, browser=browser)
        browser.post(f"{other.url}/auth/logout")
        assert [status(each, header_of(browser.cookies)) for each in (first, other)] == [200, 401]
        assert status(other, {"Authorization": provider.log_in(first, "dev")}) == 401
