"""What a student can see."""

import re

from lab.driving import A, B, number, sums_hold
from pytest import approx

from tdlab.lab.lessons import lessons


def test_td_and_monte_carlo_predict_the_random_walk_with_their_errors(page):
    page.pick("TD or Monte Carlo?")
    assert page.texts("#names p") == ["A: TD prediction", "B: Monte Carlo prediction"]
    assert page.texts(f"{B} .exact") == ["0.17", "0.33", "0.5", "0.67", "0.83"]
    assert "off by 0.236" in page.text(f"{B} .verdict")  # the root of (4 + 1 + 0 + 1 + 4) / 36 / 5
    page.click("#step")
    assert "nothing until the episode ends" in page.text(f"{B} .worked")
    page.episode()
    by_td, by_monte_carlo = (page.texts(f"{panel} .value") for panel in (A, B))
    assert by_td in (["0.45", *["0.5"] * 4], [*["0.5"] * 4, "0.55"])  # as in Exercise 6.3
    assert by_monte_carlo[2] in by_td and by_monte_carlo.count("0.5") <= 2
    assert page.each("#measure", "it.value") == ["error"]
    assert page.each("#curve polyline", "it.points.length") == [2, 2]


def test_each_ready_experiment_says_what_to_watch_and_runs(page):
    for name, lesson in lessons().items():
        page.pick(name)
        assert "watch" in lesson["note"].lower() and page.each("#note", "it.value") == [lesson["note"]]
        page.click("#step")
        assert page.steps() == 1 and sums_hold(page.texts(f"{A} .worked p")) == 3
    assert "Then it replayed 50 steps" in page.text(f"{B} .worked")


def test_the_update_is_marked_and_followed_and_every_actions_value_shows(page):
    assert page.texts(f"{A} .columns span") == list(map(str, range(12))) and page.texts(f"{A} .rows span") == [*"0123"]
    page.click("#actions")
    for _ in range(4):
        page.drag("look", (0, 9))
        page.click("#step")
        first, *_, last = page.texts(f"{A} .worked p")
        row, column, action = re.match(r"From \((\d+), (\d+)\) it went (\w+)", first).groups()
        assert page.each(f"{A} .cell.updated", "it.place") == [[int(row), int(column)]]
        turn = {"up": "-90deg", "right": "0deg", "down": "90deg", "left": "-180deg"}[action]
        assert page.each(f"{A} .updated .tick", "getComputedStyle(it).rotate") == [turn]
        assert page.text(f"{A} caption").startswith(f"({row}, {column})")
        assert page.texts(f"{A} .readout .updated") == [action, last.split()[-1]]
        in_cell = [float(text) for text in page.texts(f"{A} .updated .each span")]
        assert in_cell == approx([float(number(text)) for text in page.readout()["learned"]], abs=0.5)


def test_expected_sarsas_mean_is_worked_out(page):
    learner = {"method": "expected-sarsa", "settings": {"epsilon": "0.2", "q0": "4"}}
    page.follow(map="gamma: 1\nmoves: 2\nS", learners=[learner])
    page.click("#step")
    assert "next = 0.5 × 4 + 0.5 × 4 = 4 " in page.text(".worked")
    page.click("#step")  # one action is now worth 4 + 0.5 × (3 - 4)
    assert re.search(r"next = (0.9 × 4 \+ 0.1 × 3.5|0.1 × 3.5 \+ 0.9 × 4) = 3.95 ", page.text(".worked"))


def test_a_traces_size_is_given_even_at_the_last_step(page):
    page.pick("Traces")
    page.drag("S", (2, 8))
    page.drag("#", (3, 8))  # so that the first episode is short
    assert page.texts("#names p") == ["A: Sarsa, λ 0", "B: Sarsa, λ 0.9"]
    page.episode()
    assert "α × trace × error = 0 + 0.1 × 0.855 × 1 = 0.0855" in page.text(f"{B} .worked")  # γλ = 0.95 × 0.9
    assert page.readout(B)["trace"][0] == "1"
    assert page.texts(f"{A} .arrow") == ["↑"] and len(page.texts(f"{B} .arrow")) == 2


def test_the_overlay_marks_what_is_wrong_against_the_methods_own_aim(page):
    # The far goal is worth its toll, but not to one who then acts at random. With no exploring, it is never learned.
    stuck = {"method": "q-learning", "settings": {"epsilon": "0", "q0": "-5"}}
    random = {"method": "expected-sarsa", "settings": {"epsilon": "1"}}
    text = "gamma: 1\nmoves: 2\nrewards: (0, 2)=-7 (0, 3)=9\nGS.G"
    page.follow(map=text, learners=[stuck, random], view={"overlay": True})
    page.run(1000)
    page.drag("look", (0, 1))
    assert page.readout(A)["aims for"] == ["−1", "2"]
    # At random, v(1) = (-1 - 7 + v(2)) / 2 and v(2) = (9 - 1 + v(1)) / 2, so v(2) = 8 / 3.
    assert page.readout(B)["aims for"] == ["−1", "−4.3333"]
    assert [page.texts(f"{page.cell(0, 1, panel)} .arrows span") for panel in (A, B)] == [["←", "→"], ["←"]]
    assert [page.each(f"{panel} .wrong", "it.place") for panel in (A, B)] == [[[0, 1]], []]
    shades = [page.each(page.cell(0, 1, panel), "getComputedStyle(it).backgroundColor")[0] for panel in (A, B)]
    assert shades[0] != shades[1] == "color(srgb 1 1 1)"


def test_the_legend_explains_every_kind_of_cell(page):
    legend = page.texts("#key li")
    for words in "S start", "G goal", "C cliff: costs 100", "H hole", "J jump", "wall:", "wind:", "reward for":
        assert any(words in line for line in legend), words
