"""Two runs side by side."""

from playwright.sync_api import expect

from tests.support.browser import add_latency, button
from tests.support.results import worded
from tests.support.server.harness import unique

MARKUP = "'<b>two</b>'"


def test_tries_and_runs_are_compared_by_their_address(page, server):
    other, name = (unique(prefix) for prefix in ("other", "tried"))
    for each in (other, name):
        server.wait_for_end(server.create(worded(each)["spec"], each))
    for word in (MARKUP, "good"):
        server.call("PUT", f"workflows/{{ns}}/{name}/retry", {"parameters": [f"word={word}"]})
        server.wait_for_end(name)
    add_latency(page, 50)
    page.goto(f"workflows/default/{name}")
    page.get_by_role("link", name="Earlier tries").click()
    parameters = page.get_by_role("region", name="Parameters")
    expect(parameters.get_by_role("cell")).to_have_text(["word", MARKUP, "good"])
    expect(page.get_by_text("kept from try 1")).to_have_count(2)

    page.get_by_label("The left try").select_option("1")
    expect(parameters.get_by_role("cell")).to_have_text(["word", "one", "good"])
    page.get_by_label("Only those that differ").check()
    button(page, "train").click()
    page.reload()
    left, right = (page.get_by_role("region", name=f"in the {s} run") for s in ("left", "right"))
    expect(left.get_by_text("training on one")).to_be_visible()
    expect(right.get_by_text("training on good")).to_be_visible()
    expect(page.get_by_text("The artifact packed was changed: changed word.")).to_be_visible()
    expect(button(page, "prepare")).to_have_count(0)
    download = left.get_by_role("link", name="loose").get_attribute("href")
    assert server.request("GET", f"/{download}/word").text == "one\n"

    page.goto("workflows/default")
    for each in (other, name):
        page.get_by_label(f"Select {each}").check()
    page.get_by_role("link", name="Compare", exact=True).click()
    # Both may have been created in one second, and then the list has them in either order.
    for shown in (other, f"{name}@3"):
        expect(parameters.get_by_role("columnheader", name=shown)).to_be_visible()
