import json
import time

import pytest
import requests
from joserfc import jwe
from joserfc.jwk import OctKey

from tests.support.server.harness import MachineServer, run, secret, wait_for
from tests.support.server.provider import (
    callback_for,
    cookie_of,
    log_in,
    running_provider,
    sso_objects,
)


@pytest.fixture(scope="module")
def issuer():
    with running_provider() as issuer:
        yield issuer


@pytest.fixture(scope="module")
def server(issuer, tmp_path_factory):
    objects = sso_objects(issuer, filterGroupsRegex=["^dev$", "^ops$"])
    with MachineServer(
        tmp_path_factory.mktemp("sso"), "--auth-mode=sso", objects=objects
    ) as server:
        yield server
    assert server.errors() == []


def test_a_login_gives_a_session(server, issuer):
    session = log_in(server, "dev-ops-other")
    assert server.call("GET", "userinfo", token=session) == {
        "issuer": issuer,
        "subject": "dev-ops-other",
        "groups": ["dev", "ops"],
        "email": "dev-ops-other@example.com",
        "emailVerified": True,
    }
    cookie = {"Cookie": f"authorization=stale; authorization={session}"}
    assert server.request("GET", "workflows/{ns}", token="", headers=cookie).status_code == 200
    altered = session[:-30] + ("A" if session[-30] != "A" else "B") + session[-29:]
    for token in ("", server.token, altered, "Bearer v2:", "Bearer v2:a.b.c.d.e"):
        server.call("GET", "userinfo", token=token, status=401)


def test_a_callback_counts_once_and_only_in_the_browser_that_began(server):
    with requests.Session() as browser:
        url = callback_for(server, browser, "dev")
        attempt = cookie_of(browser, "tiphys-login-")
        assert requests.get(url).status_code == 401
        assert browser.get(url.replace("state=", "state=x")).status_code == 401
        assert browser.get(url, allow_redirects=False).status_code == 302
    assert requests.get(url, cookies={attempt.name: attempt.value}).status_code == 401
    server.call("GET", "userinfo", token=f"Bearer v2:{attempt.value}", status=401)


def test_a_logout_ends_the_cookie_and_the_token_copied_from_it(server):
    with requests.Session() as browser:
        browser.get(callback_for(server, browser, "dev"), allow_redirects=False)
        copy = cookie_of(browser, "tiphys-session-").value.strip('"')
        server.argo("list", ARGO_TOKEN=copy)
        assert browser.post(f"{server.url}/auth/logout").status_code == 200
    assert "session has ended" in server.argo("list", ARGO_TOKEN=copy, status=1)


def test_a_session_that_has_no_beginning_holds_until_its_logout(issuer, tmp_path):
    """The first release sealed them so, and kept only the key in its Secret."""
    key, header = "k" * 32, {"alg": "dir", "enc": "A256GCM", "zip": "DEF"}
    content = json.dumps(["Identity", time.time() + 3600, {"subject": "dev"}])
    session = "Bearer v2:" + jwe.encrypt_compact(header, content, OctKey.import_key(key))
    objects = [*sso_objects(issuer), secret("tiphys-sso", **{"session-key.v1": key})]
    with MachineServer(tmp_path, "--auth-mode=sso", objects=objects) as server:
        assert server.call("GET", "userinfo", token=session) == {"subject": "dev"}
        server.call("POST", "/auth/logout", token=session)
        server.call("GET", "userinfo", token=session, status=401)
        server.call("GET", "userinfo", token=log_in(server, "dev"))


def test_only_the_named_claim_gives_groups(server, issuer):
    def groups_of(user):
        return server.call("GET", "userinfo", token=log_in(server, user)).get("groups", [])

    server.apply(*sso_objects(issuer, customGroupClaimName="teams"))
    assert [groups_of(user) for user in ("dev-red", "dev-none", "dev")] == [["red"], [], []]
    server.apply(*sso_objects(issuer, customGroupClaimName="teams", userInfoPath="/me"))
    assert groups_of("dev-red") == ["dev", "red"]  # Argo reads only `groups` from there.


def test_settings_apply_without_a_restart(server, issuer):
    server.apply(*sso_objects(issuer, userInfoPath="/me", sessionExpiry="3s"))
    session = log_in(server, "a-b")
    answer = wait_for(
        lambda: server.request("GET", "userinfo", token=session).json().get("message")
    )
    assert "expired" in answer
    server.apply(*sso_objects(issuer, issuerAlias="https://other.example"))
    with pytest.raises(AssertionError, match="ID token is not valid"):
        log_in(server, "dev")


def test_sso_without_settings_is_refused(tmp_path):
    said = run("tiphys", "server", "-p0", f"--home={tmp_path}", "--auth-mode=sso", status=2)
    assert "sso.issuer" in said
