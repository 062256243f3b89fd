"""A headless Chromium that remembers what went wrong and what was asked of the network."""

import json
import os
import shutil
from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from support.outside import unavailable

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
]
_LOCAL = ("file:", "data:", "blob:", "about:", "chrome:")


class Browser:
    """`driver` is Selenium's own. The logs cover everything since the last `open`."""

    def __init__(self, driver):
        self.driver = driver
        self._errors = []
        self._requests = []

    def open(self, path, fragment=""):
        self.driver.get("about:blank")
        self.console_errors().clear()
        self.requests().clear()
        self.driver.get(path.resolve().as_uri() + fragment)

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        """The first element that matches, as soon as there is one."""
        return self.wait(lambda: self.all(selector))[0]

    def wait(self, condition, seconds=30):
        return WebDriverWait(self.driver, seconds, poll_frequency=0.05).until(lambda _: condition())

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def resize(self, width, height):
        """Sets the viewport, which can be narrower than any window."""
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def console_errors(self):
        """Uncaught exceptions, `console.error` calls and files that failed to load."""
        entries = self.driver.get_log("browser")
        self._errors += [entry["message"] for entry in entries if entry["level"] == "SEVERE"]
        return self._errors

    def requests(self):
        """The address of everything that was asked for, local files included."""
        for entry in self.driver.get_log("performance"):
            event = json.loads(entry["message"])["message"]
            if event["method"] == "Network.requestWillBeSent":
                self._requests.append(event["params"]["request"]["url"])
            elif event["method"] == "Network.webSocketCreated":
                self._requests.append(event["params"]["url"])
        return self._requests

    def network_requests(self):
        return [url for url in self.requests() if not url.startswith(_LOCAL)]


@contextmanager
def chromium(downloads=None, flags=()):
    """A `Browser` with a new profile. Files that a page saves go to the folder `downloads`."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    driver_program = shutil.which("chromedriver")
    if not program or not driver_program:
        unavailable("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in [*_FLAGS, *flags]:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    if downloads:
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    # Given a driver's path, Selenium never starts the manager that downloads one.
    service = webdriver.ChromeService(executable_path=driver_program)
    with webdriver.Chrome(options=options, service=service) as driver:
        browser = Browser(driver)
        browser.resize(1280, 900)
        yield browser
