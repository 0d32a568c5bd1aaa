"""Badges and graphs, in the frames of a page of another origin."""

import html
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.support.browser import button, card, tab_on
from tests.support.server.harness import MachineServer, paused, spec_of, unique

BADGE, GRAPH = "widgets/workflow-status-badges/default", "widgets/workflow-graphs/default"


@pytest.fixture(scope="module")
def framable(tmp_path_factory):
    flags = ("--base-href=/argo/", "--x-frame-options=")
    with MachineServer(tmp_path_factory.mktemp("widgets"), *flags) as server:
        yield server
    assert server.errors() == []


@pytest.fixture
def embed(tmp_path):
    """Opens a page with a frame for each address of a server, and gives the frames."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as host:
        threading.Thread(target=host.serve_forever).start()

        def embed(page, server, *addresses):
            sources = (html.escape(f"{server.url}/{address}") for address in addresses)
            frames = (f'<iframe width="600" height="400" src="{s}"></iframe>' for s in sources)
            (file := tmp_path / f"{unique('host')}.html").write_text("".join(frames))
            page.goto(f"http://127.0.0.1:{host.server_port}/{file.name}")
            return [page.locator("iframe").nth(n).content_frame for n in range(len(addresses))]

        yield embed
        host.shutdown()


def test_widgets_follow_the_newest_run_and_lead_to_it(browser, framable, embed):
    label = unique("team")
    with tab_on(browser, framable) as page:
        # As Argo's gallery writes it.
        query = f"?undefined&label=team={label}"
        badge, graph = embed(page, framable, BADGE + query, GRAPH + query)
        expect(badge.get_by_role("link")).to_contain_text("not found")
        first = framable.create(paused(), unique("a"), labels={"team": label})
        expect(card(graph, "gate")).to_contain_text("Waiting")
        expect(graph.get_by_role("button", name="Zoom in")).to_be_hidden()
        framable.call("PUT", f"workflows/{{ns}}/{first}/terminate", {})
        expect(badge.get_by_role("link")).to_have_text(f"{first}failed")

        second = framable.create(paused(), unique("b"), labels={"team": label})
        expect(badge.get_by_role("link")).to_contain_text(second)
        expect(graph.get_by_role("link")).to_contain_text(second)
        card(graph, "gate").click()
        expect(page.get_by_role("complementary", name="Step gate")).to_be_visible()
        assert page.url.startswith(f"{framable.url}/workflows/default/{second}?nodeId=")


def test_more_widgets_than_a_browser_has_connections(browser, framable, embed):
    framable.wait_for_end(name := framable.create(spec_of()))
    with tab_on(browser, framable) as page:
        for graph in embed(page, framable, *[f"{GRAPH}?name={name}"] * 7):
            expect(graph.locator(".face")).to_have_count(1)


def test_without_a_login_a_widget_shows_nothing(browser, framable, embed):
    name = framable.create(spec_of(), labels={"secret": "yes"})
    with tab_on(browser, framable) as page:
        frames = embed(page, framable, f"{BADGE}?label=secret", f"{GRAPH}?label=secret")
        for frame in frames:
            expect(frame.locator("main")).to_contain_text(name)
        page.context.clear_cookies()
        for frame in frames:
            expect(frame.locator("main")).to_contain_text("log in", ignore_case=True)
            assert name not in frame.locator("html").inner_html()
            expect(frame.locator("input, textarea")).to_have_count(0)


def test_no_page_acts_inside_a_frame(browser, framable, embed):
    name = framable.wait_for_gate(framable.create(paused()))
    with tab_on(browser, framable) as page:
        [frame] = embed(page, framable, f"workflows/default/{name}")
        button(frame, "Terminate").click()
        button(frame.get_by_role("dialog"), "Terminate").click()
        expect(frame.get_by_text("Nothing can be changed inside a frame")).to_be_visible()
    assert "shutdown" not in framable.get(name)["spec"]


def test_an_object_offers_its_widgets_and_says_that_frames_are_denied(page, server):
    assert server.request("GET", f"/{BADGE}", token="").headers["X-Frame-Options"] == "DENY"
    server.wait_for_end(name := server.create(spec_of()))
    page.goto(f"workflows/default/{name}")
    button(page, "Embed").press("Enter")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("No page may embed these")
    expect(dialog).to_contain_text(f'<iframe src="{server.url}/{BADGE}?name={name}"')
    expect(dialog.locator(".status-badge")).to_have_text(f"{name}succeeded")
    page.keyboard.press("Escape")
    expect(page).to_have_url(f"{server.url}/workflows/default/{name}")
