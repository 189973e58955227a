"""The page does not mislead."""

from lab.driving import A, B, sums_hold

import tdlab as td


def test_a_goal_that_is_walled_off_or_erased_is_named_and_a_new_one_pays_as_it_did(page):
    page.pick("maze")
    maze = page.download()
    page.drag("G", (0, 8))
    assert page.download() == maze
    page.drag("#", (1, 8))
    page.select(".method", "monte-carlo", 1)
    page.click("#step")
    for panel in A, B:
        assert "walled off: no path leads to (0, 8) from the start at (2, 0)" in page.texts(f"{panel} .verdict p")[0]
    assert "optimal" not in page.text(".verdict")
    page.drag(".", (1, 8), (0, 8))
    assert "no goal to reach from the start at (2, 0)" in page.text(f"{A} .verdict")
    assert "optimal" not in page.text(".verdict")
    page.drag("G", (5, 8))
    assert "rewards: (5, 8)=1\n" in page.download()


def test_the_verdict_is_the_librarys(page):
    page.type("[name=gamma]", "0.1")
    verdict = td.check(td.QLearning("cliff", gamma=0.1, alpha=0.5, epsilon=0.1), quiet=True)
    assert sorted(page.texts(f"{A} .verdict p")) == sorted(str(verdict).splitlines())
    assert "never reaches the goal" in page.text(".verdict") and "optimal" not in page.text(".verdict")


def test_a_decimal_comma_is_read_and_a_refused_value_marks_its_field_and_leaves_the_runs(page):
    page.type("[name=epsilon]", "0,2")
    page.type("[name=gamma]", "0,9")
    assert "--epsilon 0.2 " in page.texts("pre")[0] and page.download().startswith("gamma: 0.9\n")
    page.click("#step")
    before = page.text("#commands"), page.download(), page.browser.current_url
    refusals = {"epsilon": "", "alpha": "7", "lam": "high", "gamma": "", "step_reward": "1,000"}
    for count, (name, text) in enumerate(refusals.items(), 1):
        page.type(f"[name={name}]", text)
        marked = page.each("[aria-invalid=true]", "it.name")
        assert name in marked and len(marked) == count and "Nothing has changed" in page.text("#status")
        assert (page.text("#commands"), page.download(), page.browser.current_url) == before
    page.type("[name=alpha]", "0.5")
    assert "alpha" not in page.each("[aria-invalid=true]", "it.name") and page.steps() == 1


def test_late_updates_add_up_and_sarsas_safe_path_is_explained(page):
    page.run(100_000)
    for _ in range(4):
        page.click("#step")
        assert sums_hold(page.texts(f"{A} .worked p")) == 3
        assert sums_hold(page.texts(f"{B} .worked p")) + page.text(".worked").count("≈") == 3
    assert page.texts(f"{A} .verdict p")[0].startswith("The greedy policy is optimal")
    assert page.each(f"{A} .on-path", "it.place") == [[2, column] for column in range(12)] + [[3, 0]]
    assert "which is a safer path" in page.text(f"{B} .verdict") and "never" not in page.text(".verdict")


def test_monte_carlo_learns_the_windy_grid_as_it_is_first_set(page):
    page.pick("windy")
    page.click("#compare")
    page.select(".method", "monte-carlo")
    page.run(2_000_000)
    assert [3, 0] in page.each(f"{A} .on-path", "it.place")  # a path is drawn only if it ends
    assert "--epsilon 'linear(1, 0.1, steps=1e6)'" in page.text("pre")
