"""No work is lost."""

import json
import queue
import shlex
import sys
import threading
from urllib.parse import urlsplit

import numpy as np
import pytest
from lab.driving import A, Page, link, serving
from selenium.webdriver import Keys

import tdlab as td
from tdlab.cli import main
from tdlab.envs.builtin.catalogue import GRIDS
from tdlab.lab.server import Lab, server


def assert_same_model(one, other):
    for column in "first", "probability", "next_state", "reward", "terminated", "start", "gamma", "limit":
        assert np.array_equal(getattr(one, column), getattr(other, column)), column


def test_a_reload_back_and_a_link_keep_the_experiment(page):
    def seen():
        fields = page.each("header input, #note, .panel input, .method, #overlay", "[it.value, it.checked]")
        return page.download(), fields, page.texts(".cell .exact")

    note = "<b>Watch</b> (0, 3) & γ"
    page.drag("#", (0, 3))
    page.type("[name=gamma]", "0.9")
    page.type("[name=alpha]", "0.25", 1)
    page.type("#note", note)
    page.click("#overlay")
    page.click("#step")
    before, address = seen(), page.browser.current_url
    assert page.rows()[0] == "...#........" and [note, None] in before[1] and "−7.46" in before[2]  # 10 (1 - 0.9¹³)

    page.browser.refresh()
    page.idle()
    assert seen() == before and page.steps() == 1
    page.browser.get("about:blank")
    page.browser.back()
    page.idle()
    assert seen() == before
    page.visit("#" + urlsplit(address).fragment)
    assert seen() == before and page.steps() == 0


def test_a_bad_link_says_why_and_stays_in_the_address(page):
    foreign = link(map="SG", learners=[{"method": "<i>mine.py:blend", "settings": {}}])
    for fragment, words in (foreign[:-9], "damaged or cut short"), (foreign, "no method '<i>mine.py:blend'"):
        page.visit(fragment)
        assert words in page.text("#status") and page.browser.current_url.endswith(fragment)
        assert page.steps() == 0


def test_each_grid_in_the_picker_is_described_and_is_the_built_in_one(page):
    for name, make in GRIDS.items():
        entry = f'#picker [value="{name}"]'
        assert make.__doc__ in page.each(entry, "(it.click(), it.textContent)")[0]
        assert_same_model(td.GridWorld(page.download()), make())


def test_a_map_file_opens_in_the_page(page, tmp_path):
    text = "limit: 50\nslip: 0.2\nwind: 0 1 -1\njumps: J -> (0, 0) = 3\nrewards: G=7 C=-9\nS -2.5 J\nC # G\n"
    (path := tmp_path / "mine.txt").write_text(text, "utf-16")
    page.find("#file").send_keys(str(path))
    page.wait(lambda: page.rows() == ["S..", "C#G"])
    assert_same_model(td.GridWorld(page.download()), td.GridWorld(path))
    path.write_text("S?G")
    page.find("#file").send_keys(str(path))
    page.wait(lambda: "Cannot open mine.txt: row 0, column 1" in page.text("#status"))
    assert page.rows() == ["S..", "C#G"]


def test_looking_and_browsing_harm_nothing_and_undo_brings_back_the_grid_and_the_run(page):
    page.drag("#", (1, 1), (1, 3))
    page.click("#step")
    painted, worked = page.download(), page.text(".worked")
    page.drag("look", (0, 5))
    assert page.text(f"{A} caption") == "(0, 5) open"
    page.click("#open")
    page.browser.switch_to.active_element.send_keys(Keys.DOWN, Keys.TAB, Keys.ESCAPE)
    assert (page.download(), page.steps()) == (painted, 1)

    page.pick("Blank grid")
    assert set("".join(page.rows())) == {*"S.G"} and page.steps() == 0
    page.click("#undo")
    assert (page.download(), page.text(".worked"), page.steps()) == (painted, worked, 1)
    page.find(".cell").send_keys(Keys.CONTROL, "z")
    assert page.rows()[1] == "." * 12  # the whole stroke
    page.click("#redo")
    assert page.download() == painted


def test_shrinking_the_grid_and_dragging_the_start_keep_the_painting(page):
    page.follow(map="rewards: (0, 2)=4 G=9\nS#..\n.C#G")
    whole = page.download()
    page.click("#more")
    page.type("[name=columns]", "2")
    assert page.rows() == ["S#", ".C"]
    page.type("[name=columns]", "4")
    assert page.download() == whole
    page.click("#more")
    page.drag("S", (0, 0), (0, 3), (1, 3))
    assert page.download() == whole.replace("S#..", ".#.S")


def test_download_is_current_while_a_setting_is_refused_or_the_server_is_down(page):
    with serving(Lab()) as url:
        page = Page(page.browser, url)
        page.visit()
        page.type("[name=alpha]", "7")
        page.drag("#", (0, 0))
        assert page.rows()[0].startswith("#.")
    page.drag("H", (0, 1))
    page.type("[name=gamma]", "0.5")
    assert "has stopped" in page.text("#status")
    assert page.rows()[0].startswith("#H.") and page.download().startswith("gamma: 0.5")
    with serving(Lab(), urlsplit(url).port):
        page.click("#step")
        assert page.steps() == 1


def test_the_map_and_the_copied_command_repeat_the_run(page, tmp_path, monkeypatch, capsys):
    page.follow(map="gamma: 0.9\nS..\n.C.\n..G", seed=4)
    page.run(30)
    page.browser.execute_cdp_cmd(
        "Browser.grantPermissions", {"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]}
    )
    page.find("#commands button").click()
    page.wait(lambda: page.texts("#commands button")[0] == "Copied")
    command = page.script("return navigator.clipboard.readText()")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "grid.txt").write_text(page.download())
    assert main([*shlex.split(command)[1:], "--json"]) == 0
    v = json.loads(capsys.readouterr().out)["v"]
    shown = [float(text.replace("−", "-") or 0) for text in page.each(f"{A} .value", "it.textContent")]
    assert any(v) and shown == pytest.approx(v, abs=0.051)
    page.find("#link").click()
    page.wait(lambda: page.text("#link") == "Copied")
    assert page.script("return navigator.clipboard.readText()") == page.browser.current_url


OWN = '''
import tdlab as td

@td.target(compiled=False)
def blend(q_next, weight=0.5):
    """<b>Blends</b> the best with 10."""
    return weight * q_next.max() + (1 - weight) * 10 + 0 * (1 // int(weight != 0.75))
'''


def test_the_command_opens_a_map_with_a_students_method_beside_a_built_in_one(page, tmp_path, monkeypatch):
    (tmp_path / "my method.py").write_text(OWN)
    (tmp_path / "grid.txt").write_text("gamma: 1\nS...G")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    opened, servers = queue.Queue(), []
    monkeypatch.setattr("webbrowser.open", opened.put)
    monkeypatch.setattr("tdlab.lab.server.server", lambda lab: servers.append(server(lab)) or servers[0])
    arguments = ["lab", "grid.txt", "--method", "my method.py:blend", "--port", "0"]
    (command := threading.Thread(target=main, args=[arguments], daemon=True)).start()
    page = Page(page.browser, opened.get(timeout=60))
    try:
        page.visit()
        assert page.rows() == ["S...G"] and page.texts("#names p") == ["A: Q-learning", "B: blend"]
        assert "<b>Blends</b> the best with 10." in page.text(".worked")
        page.type("[name=weight]", "0,8")
        page.click("#step")
        assert "target = r + γ × next = −1 + 1 × 2 = 1" in page.text(".worked")
        assert "--method 'my method.py:blend'" in page.text("#commands") and "--weight 0.8" in page.text("pre")
        page.type("[name=weight]", "0.75")
        page.click("#step")
        assert "It has stopped: ZeroDivisionError" in page.text(".verdict") and page.steps() == 1
    finally:
        servers[0].should_exit = True
        command.join()
