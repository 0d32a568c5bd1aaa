"""The address is the whole state of a page."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import add_latency, button, card, confirm, open_tab, tab_on
from tests.support.server.harness import ARGO, spec_of, unique, wait_for
from tests.support.stored_runs import finished, store_runs, times

pytestmark = pytest.mark.slow


@pytest.fixture
def page(page):
    add_latency(page)
    return page


def address_of(page):
    """`page.url` learns of a change only a moment later."""
    return page.evaluate("location.href")


def test_a_list_is_the_same_in_a_browser_that_chose_a_namespace(page, server):
    team, away = unique("team"), unique("away")
    marked = {"labels": {"team": team, "tier": "a"}}
    store_runs(
        server, [finished(f"{team}-{ns}", namespace=ns, **marked) for ns in ("default", away)]
    )
    rows, picker = page.locator("tbody tr"), page.get_by_role("combobox", name="Namespace")
    page.goto("workflows")
    page.get_by_label("Labels").fill(f"team={team} tier=a, ")
    expect(page).to_have_url(re.compile("label="))
    expect(rows).to_have_count(2)
    everywhere = address_of(page)

    picker.fill(away)
    picker.press("Enter")
    expect(rows).to_have_count(1)
    page.go_back()
    expect(rows).to_have_count(2)
    page.go_forward()
    expect(rows).to_have_count(1)
    rows.get_by_role("link").click()
    page.get_by_role("navigation", name="Sections").get_by_role("link", name="Workflows").click()
    expect(page.get_by_label("Labels")).to_have_value(f"team={team} tier=a, ")

    page.get_by_role("link", name="Templates", exact=True).click()
    page.get_by_role("link", name="Cluster").click()
    page.get_by_label("Search cluster templates").fill("train")
    expect(page).to_have_url(re.compile(f"namespace={away}&search=train$"))
    rows.get_by_role("link").click()
    expect(page).to_have_url(re.compile(f"templates/train\\?namespace={away}$"))

    page.goto("")
    expect(picker).to_have_value(away)
    page.goto(everywhere)
    expect(rows).to_have_count(2)
    expect(picker).to_have_value("")


def test_a_list_has_its_page_in_the_address_and_a_selection_ends_with_it(page, server):
    namespace = unique("many")
    store_runs(server, [finished(f"run-{n:03}", namespace=namespace) for n in range(53)])
    wait_for(lambda: len(server.names(f"workflows/{namespace}")) == 53)
    rows, selected = page.locator("tbody tr"), page.locator(".picking")
    page.goto(f"workflows/{namespace}")
    expect(page.get_by_text("Page 1 · 53 workflows")).to_be_visible()
    page.get_by_label("Select run-052").check()
    button(page, "Older").click()
    expect(rows).to_have_count(3)
    page.go_back()
    expect(rows).to_have_count(50)
    expect(selected).to_have_count(0)

    page.go_forward()
    page.reload()
    expect(page.get_by_text("Page 2 · 53 workflows")).to_be_visible()
    expect(rows).to_contain_text(["run-002", "run-001", "run-000"])
    page.get_by_label("Search by name").fill("run-05")
    expect(rows).to_contain_text(["run-052", "run-051", "run-050"])
    button(page, "Clear").click()
    expect(rows).to_have_count(50)

    page.get_by_label("Select all").check()
    expect(selected).to_contain_text("50 selected on this page")
    button(page, "Select all 53").click()
    expect(selected).to_contain_text("53 selected")
    add_latency(page, 0)
    button(page, "Delete").click()
    expect(page.get_by_role("dialog")).to_contain_text("53 workflows")
    confirm(page, "Delete")
    expect(page.get_by_text(f"No workflows in {namespace}")).to_be_visible()


def test_a_search_finds_titles_among_live_and_archived_workflows(page, server):
    word = unique("Quarter")
    titled = {"annotations": {f"{ARGO}title": f"The {word} report"}}
    gone, live = (server.create(spec_of(), **titled) for _ in range(2))
    server.archive_only(gone)
    rows = page.locator("tbody tr")
    page.goto("workflows/default")
    page.get_by_label("Search by name").fill(f"{word.upper()} rep")
    expect(page.get_by_text("2 workflows", exact=True)).to_be_visible()
    expect(rows).to_contain_text([live, gone])
    for place, name in (("Archived only", gone), ("Live only", live)):
        page.get_by_label("Archived", exact=True).select_option(place)
        page.reload()
        expect(rows).to_have_count(1)
        expect(rows).to_contain_text([name])


def test_a_workflows_views_open_elsewhere_as_they_were_left(page, browser, server):
    name = unique("views")
    items = {f"big.item({n})": times(0, 900 if n == 1234 else 1 + n % 7) for n in range(3000)}
    steps = {"big": {"type": "DAG"}, **items, "small": {"type": "DAG"}, "small.item(0)": {}}
    store_runs(server, [finished(name, steps, end=900)])
    page.goto(f"workflows/default/{name}")
    button(page, "Fold small").click()
    button(page, "Unfold big").click()
    graph = address_of(page)
    open_tab(page, "Timeline")
    button(page, "Sort by Took").click()
    page.get_by_label("Search steps").fill("big.")
    expect(page.get_by_text("3,000 steps")).to_be_visible()
    timeline = address_of(page)
    open_tab(page, "Table")
    page.get_by_label("Search steps").fill("item(0)")
    button(page, "Sort by Step").click()
    expect(page.get_by_text("2 steps")).to_be_visible()

    with tab_on(browser, server) as other:
        other.goto(address_of(page))
        expect(other.locator("button.record")).to_contain_text(["big.item(0)", "small.item(0)"])
        other.goto(timeline)
        expect(other.locator(".lanes .lane").first).to_contain_text("big.item(1234)")
        other.goto(graph)
        expect(card(other, "item(1)")).to_be_attached()
        other.locator(".canvas").evaluate("canvas => canvas.scrollTo(0, 0)")
        button(other, "Fold big").click()
        expect(button(other, "Unfold small")).to_be_visible()


def test_a_used_login_link_leads_to_the_login_page(browser, server):
    with tab_on(browser, server, logged_in=False) as page:
        assert page.goto("auth/enter?ticket=old").status == 401
        expect(page.get_by_role("alert")).to_contain_text("this link has been used or has expired")
        page.get_by_label("Token").fill(server.token)
        button(page, "Log in").click()
        expect(page.get_by_role("heading", name="Workflows", exact=True)).to_be_visible()
    assert server.request("GET", "/auth/enter?ticket=old").json()["code"] == 16
