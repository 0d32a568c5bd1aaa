"""Logging in under each auth mode, and losing the server."""

import socket

from playwright.sync_api import expect

from tests.support.browser import button, expect_phase, tab_on
from tests.support.server import provider
from tests.support.server.harness import MachineServer, paused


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


def test_single_sign_on(browser, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    monkeypatch.setattr(provider, "CALLBACK", f"http://127.0.0.1:{port}/oauth2/callback")
    with provider.running_provider() as issuer:
        flags, objects = ("--auth-mode=sso", f"--port={port}"), provider.sso_objects(issuer)
        with (
            MachineServer(tmp_path, *flags, objects=objects) as server,
            tab_on(browser, server, logged_in=False) as page,
        ):
            page.goto("userinfo")
            page.get_by_role("link", name="Log in with single sign-on").click()
            page.locator("[name=login]").fill("dev-ops")
            page.locator("[name=password]").fill("any")
            button(page, "Sign-in").click()
            button(page, "Continue").click()
            expect(page.get_by_role("main")).to_contain_text("dev, ops")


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
