"""Undiscounted models with tiny probabilities, against every policy's value in exact fractions."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from models import model
from pytest import approx

import tdlab as td
from tdlab.errors import NoFiniteAnswer

STATES, LEAK, ENDLESS = 4, Fraction(1, 2**1200), 2**600


def trap(chance, padding=0):
    rows = [(0, 0, 1, 1, -1, 0), (0, 1, 1, 0, 0, 0), (1, 0, 1, 2, 2, 0), (1, 1, 1, 0, 0, 1), (2, 1, 1, 0, -1, 0)]
    rows += [(2, 0, chance, 3, -2, 0), (2, 0, 1 - chance, 1, -2, 0), (3, 0, 1, 0, -1, 1), (3, 1, 1, 2, 1, 0)]
    return model(rows, states=4 + padding, gamma=1)


@pytest.mark.parametrize("power", [10, 30, 36, 38, 40, 45, 52, 70, 300])
def test_a_loop_that_all_but_breaks_even_does_not_hide_one_that_does(power):
    assert td.solve(trap(2.0**-power)).v[:4] == approx([0, 1, -1, 0], abs=1e-12)
    assert td.solve(trap(2.0**-power, padding=300)).start_value == approx(0, abs=1e-9)


def test_a_way_out_of_a_losing_loop_is_taken_however_rarely_it_opens():
    rows = [(0, 0, 1, 0, -0.5, 0), (0, 1, 2.0**-60, 0, -1, 1), (0, 1, 1, 0, -1, 0)]
    assert td.solve(model(rows, gamma=1)).start_value == approx(-(2.0**60))


def random_rows(seed, ending):
    rng, rows = np.random.default_rng(seed), []
    rewards = [[-1, 0, 0], [-2, -1, -1, 0, 1], [-1, 1, 0, 0, -2, 2], [-1, 1]][seed % 4]
    for state, action in itertools.product(range(STATES), range(2)):
        tiny, reward = 2.0 ** -int(rng.choice([12, 20, 30, 36, 44, 52])), int(rng.choice(rewards))
        for chance in [[1], [1], [0.5, 0.5], [tiny, 1 - tiny], [tiny, 1 - tiny]][rng.integers(5)]:
            rows.append((state, action, chance, int(rng.integers(STATES)), reward, ending and rng.random() < 0.2))
    return rows


def in_fractions(rows, policy):
    system = [[Fraction(i == j) for j in range(STATES + 1)] for i in range(STATES)]
    for state, action, chance, following, reward, ends in rows:
        if policy[state] == action:
            system[state][-1] += Fraction(chance) * reward
            system[state][following] -= 0 if ends else (1 - LEAK) * Fraction(chance)
    for i, j in itertools.permutations(range(STATES), 2):
        if factor := system[j][i] / system[i][i]:
            system[j] = [a - factor * b for a, b in zip(system[j], system[i], strict=True)]
    return [row[-1] / row[i] for i, row in enumerate(system)]


def every_policy(rows):
    return {policy: in_fractions(rows, policy) for policy in itertools.product(range(2), repeat=STATES)}


def near(v):
    return approx(-np.inf) if v < -ENDLESS else approx(float(v), rel=1e-9, abs=1e-9)


def test_total_reward(seeds=range(120)):
    solved = 0
    for seed in seeds:
        rows = random_rows(seed, ending=True)
        env, values = model(rows, states=STATES, gamma=1), every_policy(rows)
        best = np.max(list(values.values()), axis=0)
        if best[0] < -ENDLESS or best[env.reachable].max() > ENDLESS:
            with pytest.raises(NoFiniteAnswer):
                td.solve(env)
            continue
        found, solved = td.solve(env), solved + 1
        assert found.start_value == near(best[0]), seed
        assert found.start_value == near(values[tuple(found.policy)][0]), seed
        assert td.solve(env, policy=[0] * STATES).start_value == near(values[(0,) * STATES][0]), seed
    assert solved >= len(seeds) // 3


def test_average_reward(seeds=range(40)):
    for seed in seeds:
        rows = random_rows(seed, ending=False)
        env = model(rows, states=STATES)
        gains = {policy: v[0] * LEAK for policy, v in every_policy(rows).items()}
        found = td.solve(env, average_reward=True)
        assert found.gain == near(max(gains.values())), seed
        assert found.gain == near(gains[tuple(found.policy)]), seed
        assert td.solve(env, policy=[0] * STATES, average_reward=True).gain == near(gains[(0,) * STATES]), seed
