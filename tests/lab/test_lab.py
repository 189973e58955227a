"""The lab's server, and its page in a real browser."""

import json
import os
import shlex
import shutil
import threading
import time

import httpx
import numpy as np
import pytest
from pytest import approx
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

import tdlab as td
from tdlab.cli import main
from tdlab.lab.boards import built_in_boards, map_lines
from tdlab.lab.server import MOST_TABS, listen, server

CLIFF = built_in_boards()["cliff"]
Q = {"method": "q-learning", "alpha": 0.5, "epsilon": 0.1, "lam": 0}


@pytest.fixture(scope="module")
def url():
    with listen(0) as listener:
        serving, address = server(), listener.getsockname()
        assert address[0] == "127.0.0.1"
        thread = threading.Thread(target=serving.run, args=[[listener]])
        thread.start()
        yield "http://{}:{}".format(*address)
        serving.should_exit = True
        thread.join()


@pytest.fixture
def client(url):
    with httpx.Client(base_url=url, trust_env=False, timeout=120) as made:
        yield made


def start(client, board=CLIFF, learners=(Q,), seed=0):
    return client.post("/start", json={"board": board, "learners": learners, "seed": seed})


def advance(client, tab, steps):
    return client.post("/advance", json={"tab": tab, "steps": steps}).json()["views"][0]


@pytest.mark.parametrize("name", built_in_boards())
def test_each_board_is_the_built_in_grid(name):
    painted, built = td.GridWorld(map_lines(built_in_boards()[name])), td.make(name)
    for column in "first", "probability", "next_state", "reward", "terminated", "start", "gamma":
        assert np.array_equal(getattr(painted, column), getattr(built, column)), column


def test_the_exported_map_and_command_repeat_the_run(client, tmp_path, monkeypatch, capsys):
    run = start(client, CLIFF | {"rewards": [[0, 3, -2.5]], "gamma": 0.9}, [Q | {"lam": 0.8}], seed=4).json()
    views = [advance(client, run["tab"], steps) for steps in (1, 60, 300)]
    assert views[0]["steps"] == 1 and max(views[0]["traces"]) == 1
    monkeypatch.chdir(tmp_path)
    (tmp_path / "grid.txt").write_text(run["map"])
    assert main([*shlex.split(views[-1]["command"])[1:], "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["v"] == np.max(views[-1]["q"], axis=1).tolist()


def test_two_tabs_are_kept_apart_and_old_ones_are_let_go(client):
    first, second = (start(client).json() for _ in range(2))
    assert first["exact"][0]["v"][36] == approx(-13)
    ahead = advance(client, first["tab"], 50)
    assert advance(client, second["tab"], 0)["steps"] == 0
    assert advance(client, second["tab"], 50) == ahead
    for _ in range(MOST_TABS - 1):
        start(client)
    assert advance(client, second["tab"], 1)["steps"] == 51
    assert "Reset" in client.post("/advance", json={"tab": first["tab"], "steps": 1}).json()["error"]


def test_work_and_size_are_bounded(client):
    tab = start(client).json()["tab"]
    assert 0 < advance(client, tab, 10**15)["steps"] < 10**9
    assert "up to 24 by 24" in start(client, CLIFF | {"cells": ["S" + "." * 24]}).json()["error"]
    assert "at most 2" in start(client, learners=[Q] * 3).json()["error"]
    assert client.post("/start", content=b" " * 100_000).status_code == 413


@pytest.mark.parametrize(
    "headers",
    [{"Host": "lab.example"}, {"Host": "localhost.example"}, {"Origin": "http://lab.example"}, {"Origin": "null"}],
)
def test_foreign_hosts_and_origins_are_refused(client, url, headers):
    assert client.get("/", headers={"Origin": url}).status_code == 200
    assert client.get("/", headers=headers).status_code == 403
    assert client.post("/start", headers=headers, json={}).status_code == 403


def test_no_request_names_a_file_or_code(client, tmp_path):
    script = tmp_path / "problem.py"
    script.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    for path in "/server.py", "/..%2fserver.py", f"/{script}":
        assert client.get(path).status_code == 404
    for change in {"cells": str(script)}, {"cells": [script.name]}, {"gamma": str(script)}, {"wind": [str(script)]}:
        assert start(client, CLIFF | change).status_code == 400
    for field in Q:
        assert start(client, learners=[Q | {field: str(script)}]).status_code == 400
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("body", ["", "[]", "{}", '{"tab": [], "steps": 1}', "[" * 50_000], ids=len)
def test_a_malformed_request_gets_a_message(client, body):
    for path in "/start", "/advance":
        assert "not a request" in client.post(path, content=body).json()["error"]


def test_a_grid_with_no_exact_solution_still_learns(client):
    run = start(client, CLIFF | {"rewards": [[0, 0, 5]]}).json()
    assert run["exact"] == [None]
    assert "no exact solution" in advance(client, run["tab"], 5)["verdict"]


@pytest.fixture
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        (pytest.fail if "CI" in os.environ else pytest.skip)("needs Debian's chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for argument in ["--headless", "--window-size=1300,1200"] + ["--no-sandbox"] * (os.getuid() == 0):
        options.add_argument(argument)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as made:
        yield made


def test_a_student_paints_steps_and_runs_to_the_optimal_path(url, browser):
    def find(css):
        return browser.find_elements("css selector", css)

    def wait_for(css, words):
        WebDriverWait(browser, 120, 0.05).until(lambda _: any(words in each.text for each in find(css)[:1]))

    browser.get(url)
    wait_for(".verdict", "the best is worth −13")
    Select(find("#built-in")[0]).select_by_visible_text("tiny")
    wait_for(".verdict", "the best is worth 7")
    # By pointer, a wall in the middle and the goal's neighbour above. By keyboard, a toll on the way that is left.
    find(".cell")[4].click()
    find(".cell")[5].click()
    find("[name=brush][value=reward]")[0].send_keys(Keys.SPACE)
    find("#amount")[0].send_keys(Keys.CONTROL, "a", Keys.NULL, "-3")
    find(".cell")[5].send_keys(Keys.DOWN, Keys.LEFT, Keys.SPACE)
    wait_for(".verdict", "the best is worth 5")  # -1, -1, -3 and 10
    assert find("#map")[0].text.endswith("S..\n.##\n..G")

    find("#step")[0].send_keys(Keys.ENTER)
    wait_for(".worked", "old + α × error = 0 + 0.5 × −1 = −0.5")
    find("#overlay")[0].send_keys(Keys.SPACE)
    assert find(".exact")[0].text == "5"

    find("#speed")[0].send_keys(Keys.END)
    find("#run")[0].send_keys(Keys.ENTER)
    wait_for(".verdict", "The greedy policy is optimal")
    wait_for(".value", "5")
    find("#run")[0].click()
    time.sleep(0.3)  # for the answer that is on its way
    assert [i for i, cell in enumerate(find(".cell")[:9]) if "on-path" in cell.get_attribute("class")] == [0, 3, 6, 7]
    assert len(find("#curve svg polyline")) == 2
    fetched = browser.execute_script("return performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert fetched and all(name.startswith(url) for name in fetched)
    assert browser.get_log("browser") == []

    find("[name=alpha]")[0].send_keys(Keys.CONTROL, "a", Keys.NULL, "7", Keys.TAB)
    wait_for("#status", "Alpha must be")
    find("#run")[0].click()
    wait_for("#run", "Run")
