"""Results in a notebook, and learning as a GIF."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import tdlab as td
from tdlab.cli import main

TEXTBOOK = {"alpha": 0.5, "epsilon": 0.1}


def test_agents_checks_and_studies_show_as_html_in_which_names_stay_text():
    env = td.make("tiny", name="<b>mine")
    agent = td.QLearning(env, seed=0, **TEXTBOOK).learn(episodes=1000)
    assert "QLearning on &lt;b&gt;mine" in agent._repr_html_() and "<td>1,000</td>" in agent._repr_html_()
    assert "<th>optimal_start_value</th><td>7</td>" in td.check(agent)._repr_html_()
    shown = td.sweep(td.QLearning, [env, "cliff"], seeds=8, episodes=20, **TEXTBOOK)._repr_html_()
    assert "<td>&lt;b&gt;mine</td>" in shown and "<td>cliff</td>" in shown


def test_a_fit_draws_on_given_axes():
    figure, ax = plt.subplots()
    assert td.fit(pd.DataFrame({"state": ["A", "B"], "reward": [0, 1]}), 1, ends="terminal").plot(ax=ax) is figure
    assert [label.get_text() for label in ax.get_yticklabels()] == ["A", "B"]
    plt.close(figure)


def test_filming_learns_exactly_what_learn_would(tmp_path):
    filmed, plain = (td.QLearning("tiny", seed=0, **TEXTBOOK) for _ in range(2))
    filmed.animate(tmp_path / "a.gif", episodes=25, frames=4)
    assert np.array_equal(filmed.q, plain.learn(episodes=25).q)
    with Image.open(tmp_path / "a.gif") as film:
        assert film.n_frames == 4
    assert main(["train", "tiny", "--alpha=0.5", "--epsilon=0.1", "--steps=10", f"--gif={tmp_path}/b.gif"]) == 0
    assert (tmp_path / "b.gif").read_bytes().startswith(b"GIF89a")


@pytest.mark.parametrize(
    ("env", "name", "cause"), [("blackjack", "a.gif", "not one"), ("tiny", "a.png", "end in .gif")]
)
def test_what_cannot_be_filmed_is_refused_before_learning(env, name, cause, tmp_path):
    agent = td.QLearning(env)
    with pytest.raises(td.InputError, match=cause):
        agent.animate(tmp_path / name)
    assert agent.steps == 0
