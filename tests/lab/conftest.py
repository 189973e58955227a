"""One server and one browser, which all the lab's tests share."""

import os
import shutil

import pytest
from lab.driving import CLIFF, Page, serving
from selenium import webdriver

from tdlab.lab.lessons import learner
from tdlab.lab.server import Lab


@pytest.fixture(scope="session")
def url():
    with serving(Lab()) as address:
        yield address


@pytest.fixture(scope="session")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        (pytest.fail if "CI" in os.environ else pytest.skip)("needs Debian's chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for argument in ["--headless", "--disable-gpu", "--window-size=1300,1000"] + ["--no-sandbox"] * (os.getuid() == 0):
        options.add_argument(argument)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as made:
        yield made


@pytest.fixture
def page(browser, url):
    """At 1280 by 800, with Q-learning and Sarsa on the cliff. No script may fail."""
    made = Page(browser, url)
    made.resize(1280, 800)
    if not browser.current_url.startswith(url):
        made.visit()
    made.script("scrollTo(0, 0); document.activeElement.blur(); document.querySelector('[value=look]').click()")
    made.follow(map=CLIFF, learners=[learner("q-learning"), learner("sarsa")])  # quicker than loading it again
    yield made
    assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []
