"""From a step function to its model and its exact optimum."""

import functools
import math
import pickle
import random
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

import tdlab as td
from tdlab.envs.enumeration import exploring

BOOK = {"alpha": 0.1, "epsilon": 0.2, "seed": 0}


def in_python(function):
    def step(state, action, rng):
        try:  # which is never compiled
            return function(state, action, rng)
        except ZeroDivisionError:
            raise

    return step


@dataclass(frozen=True)
class Costs:
    holding: float = 1.0
    penalty: float = 4.0


def lost_sales(state, order, rng, *, costs):
    stock, *pipeline = state
    demand = rng.poisson(5)
    left = max(stock - demand, 0)
    pipeline = pipeline + [order]  # noqa: RUF005
    cost = costs.holding * left + costs.penalty * max(demand - stock, 0)
    return (min(left + pipeline[0], 30), *pipeline[1:]), -cost, False


def test_lost_sales_gives_zipkins_optimum_and_base_stock_cost():
    env = td.Simulator(functools.partial(lost_sales, costs=Costs()), start=(0, 0), actions=11, continuing=True)
    best = td.solve(env, average_reward=True)
    assert round(best.gain, 2) == -4.40 and 0 < best.cut < 1e-11
    assert env.n_states == 31 * 11 and env.scripted_code.obstacle is None

    def base_stock(level):
        return td.solve(env, policy=lambda state: min(max(level - sum(state), 0), 10), average_reward=True).gain

    assert round(max(map(base_stock, range(14, 20))), 2) == -4.64


RATES = {"arrival": 0.48, "fast": 0.35, "fee": 10.0, "waiting": 0.1}


class Queues:
    def __init__(self):
        self.room = 15

    def joins(self, length):
        return length < self.room

    def step(self, state, action, rng):
        lengths, u = list(state), rng.random()
        reward = -RATES["waiting"] * sum(lengths)
        if u < RATES["arrival"]:
            if action and self.joins(lengths[action - 1]):
                lengths[action - 1] += 1
                reward += RATES["fee"]
        else:
            server = 0 if RATES["arrival"] + RATES["fast"] > u else 1
            lengths[server] = np.clip(lengths[server] - 1, 0, self.room)
        return tuple(lengths), reward, False


def test_a_method_with_a_dict_and_lists_compiles_and_never_goes_stale():
    queues = Queues()
    env = td.Simulator(queues.step, start=(0, 0), states=(16, 16), actions=3, continuing=True)
    assert td.solve(env, average_reward=True).gain == pytest.approx(4.0184, abs=1e-4)
    assert env.scripted_code.obstacle is None
    queues.room = 0
    assert td.solve(env, average_reward=True).gain == 0


DRAWS = {
    "integers": (lambda rng: rng.integers(2, 6, endpoint=True), stats.randint(2, 7)),
    "binomial": (lambda rng: rng.binomial(60, 0.2), stats.binom(60, 0.2)),
    "poisson": (lambda rng: rng.poisson(3.5), stats.poisson(3.5)),
    "geometric": (lambda rng: rng.geometric(0.4), stats.geom(0.4)),
    "negative binomial": (lambda rng: rng.negative_binomial(3, 0.6), stats.nbinom(3, 0.6)),
    "hypergeometric": (lambda rng: rng.hypergeometric(7, 3, 5), stats.hypergeom(10, 7, 5)),
    "multinomial": (lambda rng: rng.multinomial(5, [0.2, 0.3, 0.5])[1], stats.binom(5, 0.3)),
    "an array of uniforms": (lambda rng: (rng.random(4) < 0.3).sum(), stats.binom(4, 0.3)),
    "a scaled uniform": (lambda rng: int(rng.random() * 5), stats.randint(0, 5)),
    "several Poissons": (lambda rng: rng.poisson([1, 2]).sum(), stats.poisson(3)),
    "without replacement": (lambda rng: (rng.choice(6, 3, replace=False) < 2).sum(), stats.hypergeom(6, 2, 3)),
    "a permutation": (lambda rng: rng.permutation(4)[2], stats.randint(0, 4)),
    "a loop": (lambda rng: next(n for n in range(1, 99) if rng.uniform(0, 2) < 1), stats.geom(0.5)),
}


@pytest.mark.parametrize("name", DRAWS)
def test_each_discrete_draw_has_its_exact_probabilities(name):
    draw, truth = DRAWS[name]
    env = td.Simulator(
        in_python(lambda s, a, rng: (draw(rng), 0.0, False) if s == 99 else (s, 0, True)),
        start=99,
        states=100,
        actions=1,
    )
    model = env.find_model()
    found = np.bincount(model.next_state, model.probability * (model.pair == 99), 99)
    np.testing.assert_allclose(found, truth.pmf(range(99)), atol=1e-10)
    assert not model.samples and model.cut < 1e-10


def generated(seed):
    """A random step function, of several draws that depend on each other."""
    rng = random.Random(seed)
    draws = [
        "rng.integers(1 + x % 3)",
        "rng.poisson(0.3 + a)",
        "rng.binomial(2 + s, 0.25)",
        "rng.geometric(0.7)",
        "rng.choice(3, p=(0.5, 0.0, 0.5))",
        "rng.choice((1, 4, 4))",
        "(1 if u < 0.2 + 0.1 * (x % 4) else 0)",
        "(2 if 0.6 <= u else 0)",
        "(1 if rng.random() > 0.5 and u > 0.4 else 3)",
    ]
    lines = "".join(f"    x = x * {rng.randrange(1, 4)} + {draw}\n" for draw in rng.sample(draws, 4))
    names = {}
    exec(
        f"def step(s, a, rng):\n    x, u = s + a, rng.random()\n{lines}    return x % 4, 1.0 * (x % 3), x % 7 == 6",
        names,
    )
    return names["step"]


@pytest.mark.parametrize("seed", range(8))
def test_the_exact_model_equals_the_simulated_frequencies(seed):
    step, rng, samples = generated(seed), np.random.default_rng(seed), 3000
    env = td.Simulator(step if seed < 3 else in_python(step), start=range(4), states=4, actions=2)
    model = env.find_model()
    assert not model.samples and (env.scripted_code.obstacle is None) == (seed < 3)
    for pair in range(8):
        outcomes, seen = model.pair == pair, [step(*divmod(pair, 2), rng) for _ in range(samples)]
        counts = Counter(-1 if ended else after for after, _, ended in seen)
        keys = np.where(model.terminated, -1, model.next_state)[outcomes].tolist()
        assert counts.keys() <= {*keys}
        for key, chance in zip(keys, model.probability[outcomes], strict=True):
            assert stats.binomtest(counts[key], samples, min(chance, 1)).pvalue > 1e-6
        mean = model.probability[outcomes] @ model.reward[outcomes]
        assert abs(np.mean([reward for _, reward, _ in seen]) - mean) < 5 / math.sqrt(samples)


def noisy(place, action, rng):
    moves = rng.normal() < (0.3 if action else 0.0)
    return place + moves, rng.normal(-1 - 0.25 * action, 1), place + moves == 2


def test_intervals_from_sampled_models_cover(monkeypatch):
    costs = [1 / 0.5, 1.25 / stats.norm.cdf(0.3)]  # of each stage, by action
    best, gap, covered = -2 * min(costs), 2 * (costs[1] - costs[0]), []
    env = td.Simulator(noisy, states=3, actions=2, gamma=1)
    model, sample = env.find_model(effort=1e-5), exploring.sample
    assert "rng.normal" in model.caveat
    for trial in range(40):
        monkeypatch.setattr("tdlab.envs.enumeration.model.sample", lambda e, n, k, t=trial: sample(e, n, 100 * t + k))
        fresh = type(model)(env, sample(env, 400, 10_000 + trial))
        monkeypatch.setattr(env, "find_model", lambda *_, fresh=fresh, **__: fresh)
        low, high = td.solve(env).interval
        least, most = td.check(lambda place: 1, env, quiet=True).gap_interval
        covered.append([low <= best <= high, least <= gap <= most])
    assert (np.sum(covered, axis=0) >= 35).all()  # fewer has a chance of 1.4% at a true 95%


@pytest.mark.parametrize("draw", [random.random, lambda hidden=np.random.default_rng(): hidden.random()])  # noqa: B008
def test_chance_from_elsewhere_is_never_called_exact(draw, monkeypatch):
    monkeypatch.setattr(exploring, "SAMPLED_CALLS", 200_000)
    solution = td.solve(td.Simulator(lambda s, a, rng: (0, 1.0 * (draw() < 0.01), True), states=1, actions=1))
    assert solution.interval and "estimate" in repr(solution)


def test_a_model_that_will_not_fit_is_refused(monkeypatch):
    monkeypatch.setattr("tdlab.errors._memory", lambda: 2e6)
    with pytest.raises(td.InputError, match=r"memory.*give states="):
        td.Simulator(lambda s, a, rng: (s + a, 0.0, False), start=0, actions=3)


def market(state, order, rng):
    regime = state.regime if rng.random() < 0.9 else "low" if state.regime == "high" else "high"
    sold = min(state.stock + order, 2 if state.regime == "high" else 0)
    return state._replace(stock=min(state.stock + order - sold, 2), regime=regime), 3.0 * sold - order, False


def test_named_states_reach_the_function_and_the_solution():
    states = {"stock": 3, "regime": ["low", "high"]}
    env = td.Simulator(
        market, start={"stock": 0, "regime": "low"}, states=states, actions=3, continuing=True, gamma=0.9
    )
    best = td.solve(env)
    assert (best.act((0, "high")), best.act({"stock": 0, "regime": "low"})) == (2, 0)
    assert best.start_value == pytest.approx(2 / 0.1 - 2 / (1 - 0.9 * 0.8))  # 4 in each high period
    agent = td.QLearning(env, **BOOK).learn(20_000)
    assert env.compiled and td.check(agent, quiet=True).gap == 0
    assert pickle.loads(pickle.dumps(agent)).states[1].regime == "high"
    with pytest.raises(td.InputError, match="'medium'"):
        agent.act((0, "medium"))


def test_whole_numbers_labels_and_floats_mix():
    def step(state, action, rng):
        charge, side, price = state
        return (1 - charge, "buy" if side == "sell" else "sell", price), (price if side == "sell" else 0.0), charge == 1

    states = {"charge": 2, "side": ["buy", "sell"], "price": (0.0, 10.0)}
    env = td.Simulator(step, start=(0, "buy", 7.0), states=states, actions=2, gamma=1)
    agent = td.TD(env, policy=lambda state: state.charge, features=td.Aggregate(2), alpha=1).learn(episodes=3)
    assert agent.env.compiled and agent.values([(0, "buy", 7.0), (1, "sell", 7.0)]).tolist() == [[7], [7]]
    assert td.evaluate(lambda state: 0, env).mean == 7


def test_states_of_any_kind_are_found_and_learned_at_full_speed():
    def step(state, action, rng):
        return (
            {"new": "worn", "worn": "broken"}.get(state, "broken") if action == "run" else "new",
            float(action == "run" and state != "broken"),
            False,
        )

    env = td.Simulator(in_python(step), start="new", actions=["run", "fix"], continuing=True)
    assert td.solve(env, average_reward=True).gain == pytest.approx(2 / 3)
    agent = td.QLearning(env.as_model(), **BOOK).learn(5000)
    assert agent.env.compiled and agent.act("broken", greedy=True) == "fix"


def corridor(place, action, rng):
    place = max(place + (1 if action and rng.random() < 0.8 else 0 if action else -1), 0)
    return place, -1.0, place == 4


@pytest.fixture(scope="module")
def env():
    return td.Simulator(corridor, states=6, actions=2, gamma=1)


def test_a_rule_may_be_a_function_or_a_dict_that_leaves_out_what_it_never_meets(env):
    for rule in lambda place: True, dict.fromkeys(range(4), 1):
        assert td.solve(env, policy=rule).start_value == pytest.approx(-5)
        assert td.check(rule, env, quiet=True).gap == 0
        assert td.TD(env, policy=rule, seed=0).learn(50_000).v[0] == pytest.approx(-5, abs=0.2)
    with pytest.raises(td.InputError, match="no action for state 2"):
        td.solve(env, policy={0: 1, 1: 1})
    trial = td.evaluate(lambda place: 1, env, episodes=20_000, gamma=0.5)
    assert trial.discounted == pytest.approx(td.solve(env, 0.5).start_value, abs=0.01)


def test_check_track_and_sweeps_know_a_simulators_gap(env):
    agent = td.QLearning(env, **BOOK).learn(5000, track=True)
    result = td.check(agent, baseline=np.tile([0.2, 0.8], (6, 1)), quiet=True)
    assert result.gap == 0 == agent.curve.gap.iloc[-1] and result.mean == pytest.approx(-5, abs=0.2)
    assert result.difference == pytest.approx(-5 - result.baseline_value) and "beats the baseline" in str(result)
    assert not td.sweep(td.QLearning, env, seeds=2, steps=5000, alpha=0.1, epsilon=0.2, jobs=1).runs.gap.any()


def test_without_a_model_a_baseline_meets_the_same_luck():
    env = td.Simulator(lambda x, a, rng: (x, a + 100 * rng.normal(), True), start=0.5, states=(0.0, 1.0), actions=2)
    agent = td.QLearning(env, features=td.Aggregate(1), alpha=1e-4, epsilon=1, seed=0).learn(2_000_000)
    result = td.check(agent, baseline=lambda x: 1 - agent.act(x, greedy=True), quiet=True)
    assert np.abs(result.difference_interval) == pytest.approx([1, 1])
