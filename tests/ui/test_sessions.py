"""Logging in under each auth mode, and losing the server."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.browser import button, expect_phase, paste, tab_on
from tests.support.server import provider
from tests.support.server.harness import MachineServer, manifest, paused, wait_for
from tests.support.servers import free_ports


def test_a_token_logs_in_and_leads_to_the_page_asked_for(browser, server):
    with tab_on(browser, server, logged_in=False) as page:
        page.goto("cron-workflows/default/yearly-report")
        page.get_by_label("Token").fill("wrong")
        button(page, "Log in").click()
        expect(page.get_by_role("alert")).to_contain_text("token not valid")
        page.get_by_label("Token").fill(server.token)
        button(page, "Log in").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("yearly-report")
        page.get_by_role("link", name="Account").click()
        button(page, "Log out").click()
        expect(page.get_by_label("Token")).to_be_visible()
        assert page.request.get("api/v1/userinfo").status == 401


@pytest.fixture(scope="module")
def sso_server(tmp_path_factory):
    [port] = free_ports(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(provider, "CALLBACK", f"http://127.0.0.1:{port}/oauth2/callback")
        with provider.running_provider() as issuer:
            folder, flags = tmp_path_factory.mktemp("sso"), ("--auth-mode=sso", f"--port={port}")
            with MachineServer(folder, *flags, objects=provider.sso_objects(issuer)) as server:
                server.issuer = issuer
                yield server
    assert server.errors() == []


@pytest.fixture
def visitor(browser, sso_server):
    with tab_on(browser, sso_server, logged_in=False) as page:
        yield page


def sign_on_link(page):
    return page.get_by_role("link", name="Log in with single sign-on")


def sign_on(page, address):
    """For the first time. The provider then remembers the browser, and asks nothing."""
    page.goto(address)
    sign_on_link(page).click()
    page.locator("[name=login]").fill("dev-ops")
    page.locator("[name=password]").fill("any")
    button(page, "Sign-in").click()
    button(page, "Continue").click()
    expect(page.get_by_role("link", name="Account")).to_be_visible()


def create(page, plural, **body):
    """Gives the address of its page, which is also its route under `api/v1`."""
    route, origin = f"{plural}/default", page.evaluate("origin")
    answer = page.request.post(f"api/v1/{route}", data=body, headers={"Origin": origin})
    return f"{route}/{answer.json()['metadata']['name']}"


def test_single_sign_on_can_be_refused_and_tried_again(visitor):
    visitor.goto("userinfo")
    sign_on_link(visitor).click()
    visitor.get_by_role("link", name="Cancel").click()
    expect(visitor.get_by_role("alert")).to_contain_text("End-User aborted")
    sign_on(visitor, "userinfo")
    expect(visitor.get_by_role("main")).to_contain_text("dev, ops")


def test_an_edit_outlives_a_session_that_expires(visitor, sso_server):
    sign_on(visitor, "workflows")
    stored = manifest("WorkflowTemplate", "edited", paused())
    address = create(visitor, "workflow-templates", template=stored)
    visitor.goto(f"{address}?tab=manifest")
    typed = manifest("WorkflowTemplate", "edited", paused() | {"parallelism": 7})
    paste(visitor, json.dumps(typed))

    # Only now does the browser get a short session, so that the edit cannot come too late.
    sso_server.apply(*provider.sso_objects(sso_server.issuer, sessionExpiry="1s"))
    visitor.request.get("oauth2/redirect")
    sso_server.apply(*provider.sso_objects(sso_server.issuer))
    wait_for(lambda: visitor.request.get("api/v1/userinfo").status == 401)
    visitor.keyboard.press("Space")
    sign_on_link(visitor).click()

    expect(visitor.get_by_role("textbox", name="Manifest")).to_contain_text('"parallelism": 7')
    assert "parallelism" not in visitor.request.get(f"api/v1/{address}").json()["spec"]
    button(visitor, "Save").click()
    expect(visitor.get_by_text("Saved edited")).to_be_visible()
    assert visitor.request.get(f"api/v1/{address}").json()["spec"]["parallelism"] == 7


def test_a_session_is_of_no_use_after_its_logout(browser, visitor, sso_server):
    sign_on(visitor, "workflows")
    address = create(visitor, "workflows", workflow=manifest("Workflow", "private", paused()))
    cookies = visitor.context.cookies()
    with tab_on(browser, sso_server, logged_in=False) as copy:
        copy.context.add_cookies(cookies)
        copy.goto(address)
        button(copy, "Terminate").click()
        expect(copy.get_by_role("dialog")).to_be_visible()

        visitor.get_by_role("link", name="Account").click()
        button(visitor, "Log out").click()
        visitor.wait_for_url("**/login")
        # With no click, since its stream ends.
        expect(sign_on_link(copy)).to_be_visible()
        expect(copy.locator("body")).not_to_contain_text("private")
        copy.reload()
        expect(sign_on_link(copy)).to_be_visible()
    visitor.context.add_cookies(cookies)
    visitor.go_back()
    expect(sign_on_link(visitor)).to_be_visible()
    assert visitor.request.get(f"api/v1/{address}").status == 401


def test_a_lost_stream_says_so_and_recovers(browser, tmp_path):
    server = MachineServer(tmp_path, "--auth-mode=server")
    with tab_on(browser, server, logged_in=False) as page:
        with server:
            server.token = ""
            name = server.create(paused())
            page.goto(f"workflows/default/{name}")
            expect_phase(page, "Suspended")
        expect(page.get_by_text("Reconnecting")).to_be_visible()
        port = server.address.rpartition(":")[2]
        with MachineServer(tmp_path, "--auth-mode=server", f"--port={port}"):
            server.call("PUT", f"workflows/{{ns}}/{name}/resume")
            expect_phase(page, "Succeeded")
            expect(page.get_by_text("Reconnecting")).to_be_hidden()
            server.call("DELETE", f"workflows/{{ns}}/{name}")
            expect(page.get_by_text("This workflow has been deleted.")).to_be_visible()
