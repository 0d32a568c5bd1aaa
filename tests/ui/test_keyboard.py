"""Every main job with no pointer. Only keys are pressed, and nothing is focused by a script."""

from playwright.sync_api import expect

from tests.support.browser import button, card, expect_phase, submit, tab_on
from tests.support.server.harness import manifest, paused, spec_of, unique, wait_for

MOST_TABS = 300
HAS_FOCUS = "element => element.getRootNode().activeElement === element"
SHOWS_FOCUS = """element => element.isContentEditable ||
    getComputedStyle(element).outlineStyle !== "none" && element.checkVisibility()"""


def reach(target, key="Tab"):
    expect(target).to_be_visible()
    for _ in range(MOST_TABS):
        if target.evaluate(HAS_FOCUS):
            assert target.evaluate(SHOWS_FOCUS), f"nothing shows that {target} has the focus"
            expect(target).to_be_in_viewport()
            return
        target.page.keyboard.press(key)
    raise AssertionError(f"{key} does not lead to {target}")


def press(target, key="Enter"):
    reach(target)
    target.page.keyboard.press(key)


def enter(field, text):
    press(field, "ControlOrMeta+a")
    field.page.keyboard.type(text)


def link(scope, name):
    return scope.get_by_role("link", name=name, exact=True)


def choose_tab(scope, name):
    tabs = scope.get_by_role("tablist").first
    reach(tabs.get_by_role("tab", selected=True))
    wanted = tabs.get_by_role("tab", name=name, exact=True)
    reach(wanted, "ArrowRight")
    expect(wanted).to_have_attribute("aria-selected", "true")


def answer(page, verb):
    dialog = page.get_by_role("dialog")
    press(button(dialog, verb))
    expect(dialog).to_be_hidden()


def test_log_in_submit_find_the_failure_retry_delete_and_log_out(browser, server):
    with tab_on(browser, server, logged_in=False) as page:
        page.goto("workflows/default")
        enter(page.get_by_label("Token"), server.token + "\n")
        press(link(page.get_by_role("banner"), "Templates"))
        press(page.get_by_role("link", name="Daily sales report"))
        # The link is gone, and the focus must not go with it.
        expect(page.get_by_role("main")).to_be_focused()
        press(page.get_by_label("region"), "ArrowDown")
        enter(page.get_by_label("stores"), "2")
        press(button(page, "Submit"))
        expect_phase(page, "Failed")
        name = page.get_by_role("heading", level=1).inner_text()

        press(button(page, "Go to first failure"))
        panel = page.get_by_role("complementary")
        reach(panel.get_by_role("region", name="Log"))
        page.keyboard.type("/lacks")
        expect(panel.get_by_text("1 of 1")).to_be_visible()
        choose_tab(page, "Table")
        press(page.get_by_role("button", name="Succeeded fetch"))
        panel = page.get_by_role("complementary", name="Step fetch")
        choose_tab(panel, "Artifacts")
        expect(panel).to_contain_text('"region": "americas"')
        with page.expect_download():
            press(panel.get_by_role("link", name="Download orders"))
        page.keyboard.press("Escape")
        expect(panel).to_have_count(0)

        press(button(page, "Retry"))
        expect(page.get_by_role("dialog")).to_be_visible()
        page.keyboard.press("Escape")
        expect(button(page, "Retry")).to_be_focused()
        page.keyboard.press("Enter")
        enter(page.get_by_role("dialog").get_by_label("tolerance"), "1")
        answer(page, "Retry")
        expect_phase(page, "Succeeded")
        press(button(page, "Delete"))
        answer(page, "Delete")
        wait_for(lambda: name not in server.names(archived="false"))

        press(link(page, "Account"))
        press(button(page, "Log out"))
        expect(page.get_by_label("Token")).to_be_visible()


def test_approve_a_step_and_retry_from_it(page, server):
    name = server.wait_for_gate(submit(server, "deploy", unique("deploy")))
    page.goto(f"workflows/default/{name}")
    press(button(page, "Resume"))
    press(page.get_by_role("dialog").get_by_role("combobox", name="target"), "ArrowDown")
    answer(page, "Resume")
    expect_phase(page, "Succeeded")
    reach(page.locator(".face[tabindex='0']"))
    reach(card(page, "roll-out"), "ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_role("complementary")).to_contain_text("to production")
    reach(card(page, "approve"), "ArrowUp")
    page.keyboard.press("Enter")
    press(button(page.get_by_role("complementary", name="Step approve"), "Retry from here"))
    answer(page, "Retry")
    expect_phase(page, "Suspended")


def test_approve_in_the_inbox(page, server, monkeypatch):
    monkeypatch.setattr(server, "namespace", unique("team"))
    name = server.wait_for_gate(server.create(paused()))
    page.goto(f"locks/{server.namespace}")
    press(page.get_by_role("banner").get_by_role("link", name="Inbox"))
    press(button(page.get_by_role("group", name=f"gate of {name}"), "Resume"))
    answer(page, "Resume")
    assert server.wait_for_end(name)["status"]["phase"] == "Succeeded"


def test_search_select_terminate_and_change_the_namespace(page, server):
    team = unique("team")
    spared, *chosen = (server.wait_for_gate(server.create(paused(), team + n)) for n in "abc")
    page.goto("workflows/default")
    expect(link(page, spared)).to_be_visible()
    page.keyboard.type(f"/{team}")
    page.wait_for_url(f"**{team}")
    expect(page.locator("tbody tr")).to_have_count(3)
    for name in chosen:
        press(page.get_by_label(f"Select {name}"), "Space")
    press(button(page, "Terminate"))
    answer(page, "Terminate")
    assert [server.wait_for_end(name)["spec"]["shutdown"] for name in chosen] == ["Terminate"] * 2
    assert "shutdown" not in server.get(spared)["spec"]
    enter(page.get_by_role("combobox", name="Namespace"), "elsewhere\n")
    page.wait_for_url("**/workflows/elsewhere*")
    expect(page.get_by_role("combobox", name="Namespace")).to_be_focused()


def test_edit_suspend_and_run_a_cron_workflow(page, server):
    name, spec = unique("cron"), {"schedules": ["0 6 29 2 *"], "workflowSpec": spec_of()}
    cron = {"cronWorkflow": manifest("CronWorkflow", name, spec)}
    server.call("POST", "cron-workflows/{ns}", cron)
    page.goto("cron-workflows/default")
    press(link(page, name))
    choose_tab(page, "Edit")
    editor = page.get_by_role("textbox", name="Manifest")
    expect(editor).to_contain_text(name)
    press(editor, "ControlOrMeta+End")
    page.keyboard.insert_text("  timezone: Asia/Tokyo")
    press(button(page, "Save"))  # So Tab leaves the editor.
    expect(page.get_by_text(f"Saved {name}")).to_be_visible()
    choose_tab(page, "Overview")
    expect(page.get_by_role("main")).to_contain_text("Asia/Tokyo")
    press(button(page, "Suspend"))
    expect(button(page, "Resume")).to_be_focused()
    press(button(page, "Run now"))
    expect_phase(page, "Succeeded")
