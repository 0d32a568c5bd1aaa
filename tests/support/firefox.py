"""Firefox through Selenium, since Playwright drives only its own build of Firefox dependably."""

import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.common import exceptions
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

from tests.support.browser import build_ui

_PATIENCE_SECONDS = 90
_NOTE_FAULTS = """window.faults = [];
for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"])
  addEventListener(kind, (e) => faults.push(`${e.message ?? e.reason ?? e.violatedDirective}`));"""


@contextmanager
def firefox(downloads):
    program, geckodriver = shutil.which("firefox-esr"), shutil.which("geckodriver")
    if not (program and geckodriver):
        pytest.skip("needs Firefox and geckodriver: run .ci/setup/70-browser.sh")
    build_ui()
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    preferences = {
        "network.dns.disabled": True,  # With no proxy either, it reaches no named host.
        "network.proxy.type": 0,
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
    }
    for name, value in preferences.items():
        options.set_preference(name, value)
    # Given a driver, Selenium downloads nothing.
    with webdriver.Firefox(options, webdriver.FirefoxService(geckodriver)) as driver:
        driver.set_window_size(1360, 920)
        yield Tab(driver)


class Tab:
    """Each method waits until it can be done. `within` is a CSS selector."""

    def __init__(self, driver):
        self.driver = driver

    def until(self, probe, wanted):
        # An element may be absent, covered or replaced, or its document may be unloading.
        wait = WebDriverWait(self.driver, _PATIENCE_SECONDS, 0.1, [exceptions.WebDriverException])
        try:
            return wait.until(lambda _: probe())
        except exceptions.TimeoutException:
            pytest.fail(f"{wanted} is not in:\n{self._in('body').text}")

    def _in(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def _use(self, kinds, name, within, use):
        def attempt():
            for element in self._in(within).find_elements(By.CSS_SELECTOR, kinds):
                if element.accessible_name.strip().startswith(name) and element.is_enabled():
                    use(element)
                    return True
            return False

        self.until(attempt, name)

    def click(self, name, within="body"):
        self._use("a, button, [type=checkbox]", name, within, lambda element: element.click())

    def type(self, name, text, within="body"):
        """It replaces what a field holds, or picks that choice."""

        def enter(field):
            if field.tag_name != "select":
                field.send_keys(Keys.CONTROL, "a")
            field.send_keys(text)

        self._use("input, textarea, select", name, within, enter)

    def see(self, text, within="body"):
        self.until(lambda: text in self._in(within).text, text)

    def editor(self, text):
        """It is in a shadow root, which selectors do not enter."""
        script = """return [...document.querySelectorAll("main *")]
            .map((host) => host.shadowRoot?.querySelector(".cm-content"))
            .find((content) => content?.textContent.includes(arguments[0]))"""
        return self.until(lambda: self.driver.execute_script(script, text), text)

    @contextmanager
    def without_faults(self):
        """For as long as the document lasts."""
        self.driver.execute_script(_NOTE_FAULTS)
        yield
        assert self.driver.execute_script("return window.faults") == []
