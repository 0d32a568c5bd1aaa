from playwright.sync_api import expect

from tests.support.server.harness import paused


def test_with_tls_the_browser_speaks_http_2_and_a_list_stays_live(browser, server):
    url = server.url.replace("http:", "https:") + "/"
    with browser.new_context(base_url=url, ignore_https_errors=True) as context:
        assert context.request.post("auth/login", data={"token": server.token}).ok
        page, first = context.new_page(), server.create(paused())
        page.goto("workflows/default")
        expect(page.get_by_role("link", name=first)).to_be_visible()
        expect(page.get_by_role("link", name=server.create(paused()))).to_be_visible()
        protocols = "performance.getEntriesByType('resource').map(each => each.nextHopProtocol)"
        assert set(page.evaluate(protocols)) - {""} == {"h2"}
