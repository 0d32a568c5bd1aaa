from playwright.sync_api import expect

from tests.support.browser import add_latency


def test_the_reference_is_fetched_only_when_opened_and_can_be_searched(page, server):
    document, fetched = server.call("GET", "/openapi.json"), []
    operations = sum(map(len, document["paths"].values()))
    page.on("request", lambda request: fetched.append(request.url))
    page.goto("workflows/default")
    expect(page.get_by_role("heading", name="Workflows", exact=True)).to_be_visible()
    assert not any("openapi" in address or "/page-" in address for address in fetched)
    assert len({address for address in fetched if address.endswith(".js")}) == 2

    add_latency(page)
    page.get_by_role("link", name="API", exact=True).click()
    expect(page.get_by_text(f"{operations} operations")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("put restartSuccessful")
    found = page.get_by_role("navigation", name="Operations and schemas").get_by_role("link")
    expect(found).to_have_text(["PUT Retry workflow", "PUT Retry archived workflow"])
    found.first.press("Enter")
    entry = page.get_by_role("region", name="Entry")
    expect(entry).to_be_focused()
    command = f"curl -X PUT '{server.url}/api/v1/workflows/NAMESPACE/NAME/retry'"
    expect(entry).to_contain_text(command)

    for schema in ("Workflow", "WorkflowSpec"):
        entry.get_by_role("link", name=schema, exact=True).click()
    page.reload()
    expect(entry.locator("dt")).to_have_count(
        len(document["components"]["schemas"]["WorkflowSpec"]["properties"])
    )
    expect(found).to_have_count(2)
    assert all(address.startswith(server.url) for address in fetched)

    page.goto("apidocs?schema=constructor")
    expect(entry).to_contain_text("no such entry")
