"""The network's passes, traces and optimiser against plain NumPy, and what it learns against exact values."""

import gymnasium
import numpy as np
import pytest

import tdlab as td

SIZES, BATCH, ALPHA, GAMMA = [2, 5, 4, 3], 8, 0.01, 0.9
LOW, HIGH = np.array([-1.2, -0.07]), np.array([0.6, 0.07])
SCALE = 2.0
EXACT = {"scale": SCALE, "bits": 64}
HERE, THERE = [-0.5, 0.03], [0.2, -0.05]


def learner(double=False, env="MountainCar-v0", seed=0, **network):
    features = td.MLP(SIZES[1:-1], **{"batch": BATCH, "replay": 50, "every": 1, "warm_up": 1} | EXACT | network)
    return td.QLearning(env, features=features, alpha=ALPHA, epsilon=0.2, gamma=GAMMA, double=double, seed=seed)


def streaming(method=td.Sarsa, env="MountainCar-v0", hidden=SIZES[1:-1], **keywords):
    features = td.MLP(hidden, replay=0, **EXACT)
    return method(env, features=features, **{"alpha": 0.3, "epsilon": 0.2, "gamma": GAMMA, "seed": 0} | keywords)


def forward(weights, point, norm=True, sizes=SIZES):
    x = 2 * (point - LOW) / (HIGH - LOW) - 1
    for depth, outputs in enumerate(sizes[1:], 2):
        layer, weights = np.split(weights, [(len(x) + 1) * outputs])
        x = np.append(x, 1) @ layer.reshape(-1, outputs)
        if depth < len(sizes):
            x = np.maximum((x - x.mean()) / np.sqrt(x.var() + 1e-5) if norm else x, 0)
    return SCALE * x


def slope(function, weights):
    return np.array([function(weights + h) - function(weights - h) for h in 1e-6 * np.eye(len(weights))]) / 2e-6


@pytest.mark.parametrize("norm", [False, True])
def test_values_are_the_forward_pass(norm):
    agent, points = learner(norm=norm), np.random.default_rng(0).uniform(LOW, HIGH, (20, 2))
    np.testing.assert_allclose(agent.values(points), [forward(agent.weights, x, norm) for x in points], atol=1e-10)


@pytest.mark.parametrize("hidden", [(), (5, 4), (33, 40)])
def test_traces_by_hand_with_gradients_from_finite_differences(hidden):
    agent, rng, sizes = streaming(hidden=hidden, lam=0.7), np.random.default_rng(0), [2, *hidden, 3]
    points, actions = rng.uniform(LOW, HIGH, (6, 2)), rng.integers(3, size=6)
    points[2, 1] = 0  # an input that drops out for a step
    weights, z = agent.weights, 0
    for t in range(5):
        reward, ends = rng.normal(), t == 3
        agent.update(points[t], actions[t], reward, points[t + 1], ends, next_action=actions[t + 1])

        def q(w, t=t):
            return forward(w, points[t], sizes=sizes)[actions[t]]

        gradient, error = slope(q, weights), reward + GAMMA * (not ends) * q(weights, t + 1) - q(weights)
        z = GAMMA * 0.7 * z + 0.3 * gradient / (gradient @ gradient)
        weights, z = weights + error * z, z * (not ends)
        np.testing.assert_allclose(agent.weights, weights, atol=1e-6)


def test_lambda_0_and_n_1_are_the_one_step_update():
    one_step, *others = (streaming(env="CartPole-v1", **own).learn(300) for own in ({}, {"lam": 0}, {"n": 1}))
    for other in others:
        np.testing.assert_allclose(other.weights, one_step.weights, atol=1e-9)
    assert abs(one_step.weights - streaming(env="CartPole-v1").weights).max() > 0.01


@pytest.mark.parametrize("double", [False, True])
def test_the_gradient_of_a_batch_matches_finite_differences(double):
    agent, rng = learner(double, target_every=1000), np.random.default_rng(0)
    frozen = agent.batch.memory["weights"][1]
    frozen[:] = rng.normal(size=len(frozen))  # so that the two networks disagree about the best action
    steps = [(rng.uniform(LOW, HIGH), i % 3, rng.normal(), rng.uniform(LOW, HIGH), i % 4 == 0) for i in range(20)]
    for step in steps:
        before = agent.weights
        agent.update(*step)
    replay = agent.batch.learner.credit

    assert len(set(replay.samples["reward"])) > 1
    drawn = [[step[2] for step in steps].index(reward) for reward in replay.samples["reward"]]

    def loss(weights):
        errors = []
        for state, action, reward, after, terminated in (steps[i] for i in drawn):
            best = forward(before if double else frozen, after).argmax()
            errors.append(
                reward + GAMMA * (not terminated) * forward(frozen, after)[best] - forward(weights, state)[action]
            )
        return np.mean(np.square(errors)) / 2

    np.testing.assert_allclose(replay.gradient.total[: len(before)], -slope(loss, before) / SCALE**2, atol=1e-7)


def test_adam_by_hand():
    agent = learner(replay=1)
    weights, mean, square = agent.weights, 0, 0
    for t, reward in enumerate([2.0, -1.0, 0.5], 1):
        agent.update(HERE, 1, reward, THERE, True)
        gradient = (reward - forward(weights, HERE)[1]) * slope(lambda w: forward(w, HERE)[1], weights) / SCALE**2
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        weights = weights + ALPHA * np.sqrt(1 - 0.999**t) / (1 - 0.9**t) * mean / (np.sqrt(square) + 1e-8)
        np.testing.assert_allclose(agent.weights, weights, atol=1e-8)


def test_updates_and_copies_keep_to_their_schedule():
    agent, moved, copied = learner(warm_up=5, every=2, target_every=9), [], []
    for _ in range(10):
        before = agent.batch.memory["weights"].copy()
        agent.update(HERE, 1, 1.0, THERE, True)
        for steps, changed in zip((moved, copied), (agent.batch.memory["weights"] != before).any(axis=1), strict=True):
            steps += [agent.steps] * int(changed)
    assert (moved, copied) == ([6, 8, 10], [9])


def test_it_learns_the_values_of_a_chain():
    agent = learner(target_every=20)
    for _ in range(1000):
        for action in range(3):
            agent.update(HERE, action, 0.0, THERE, False)
            agent.update(THERE, action, action / 2, HERE, True)
    np.testing.assert_allclose(agent.values([HERE, THERE]), [[GAMMA] * 3, [0, 0.5, 1]], atol=0.1)


@pytest.mark.parametrize("keywords", [{"features": "mlp(8, warm_up=20, batch=4)"}, {"features": "mlp(8)", "lam": 0.8}])
def test_resuming_and_evaluating_change_nothing(keywords, tmp_path):
    whole, agent = (td.Sarsa("CartPole-v1", seed=0, **keywords) for _ in range(2))
    for steps in 0, 101, 1, 398:
        agent.learn(steps).save(tmp_path / "a.npz")
        agent = td.load(tmp_path / "a.npz")
        assert td.evaluate(agent, 2, max_steps=5).mean == 5
    assert agent.weights.tobytes() == whole.learn(500).weights.tobytes()


def test_sarsa_with_traces_balances_the_pole_on_default_settings():
    assert td.evaluate(td.Sarsa("CartPole-v1", features="mlp", lam=0.8, seed=0).learn(), 20).mean >= 475


def test_monte_carlo_finds_the_values_of_the_random_walk():
    agent = td.MonteCarlo("random-walk", policy="random", features="mlp(16)", seed=0).learn()
    assert td.check(agent, quiet=True).rms_error < 0.03


def test_average_reward_under_masks_from_replay():
    """Only state 1 can rest, for 1 a step. A round trip pays 3 in two steps."""
    moves = np.array([[[0, 1], [0, 0]], [[1, 0], [0, 1]]])
    env = td.MDP.from_arrays(moves, [[3, 0], [0, 1]], mask=[[True, False], [True, True]])
    alpha = td.LinearDecay(3e-3, 1e-5, steps=40_000)
    features = td.MLP(8, every=1, batch=16, target_every=20)
    agent = td.QLearning(env, features=features, average_reward=True, alpha=alpha, epsilon=0.5, seed=0).learn(40_000)
    assert agent.average_reward == pytest.approx(1.5, abs=0.05)
    assert agent.q[0, 1] == -np.inf
    assert agent.q[1, 0] - agent.q[1, 1] == pytest.approx(0.5, abs=0.05)


class Lamps(gymnasium.Env):
    """One of 60 lamps is lit. The action of its parity pays 1. Action 2 would pay 5, but is only legal at lamp 0."""

    observation_space, action_space = gymnasium.spaces.MultiBinary(60), gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lit = self.np_random.integers(6)
        return np.arange(60) == self.lit, {"action_mask": np.array([1, 1, self.lit == 0])}

    def step(self, action):
        assert action < 2 or self.lit == 0
        reward = 5.0 if action == 2 else float(action == self.lit % 2)
        seen, info = self.reset()
        return seen, reward, False, False, info


def test_truth_values_are_inputs_masks_hold_and_dark_lamps_cost_nothing(tmp_path):
    env, lamps = td.make(Lamps(), mask=True), np.eye(60, dtype=bool)[:6]
    settings = {"features": td.MLP(16), "lam": 0.3, "gamma": 0.5, "alpha": td.LinearDecay(0.2, 0.002, steps=15_000)}
    agent = td.QLearning(env, epsilon=0.5, seed=0, **settings)
    unlit = agent.weights[6 * 16 : 60 * 16]
    agent.learn(15_000).save(tmp_path / "a.npz")
    agent = td.load(tmp_path / "a.npz", env)
    ahead = 0.5 * (10 / 6) / (1 - 0.5)
    np.testing.assert_allclose(agent.values(lamps)[:, :2], np.eye(2)[[0, 1] * 3] + ahead, atol=0.3)
    assert (agent.weights[6 * 16 : 60 * 16] == unlit).all()
    assert agent.batch.memory["traces_listed"] <= 6
    assert [agent.act(lamps[0], mask=[1, 1, last], greedy=True) for last in (1, 0)] == [2, 0]
    study = td.sweep(td.QLearning, env, seeds=1, steps=50, jobs=1, epsilon=0.5, **settings)
    assert (study.agent(0).weights == td.QLearning(env, epsilon=0.5, seed=0, **settings).learn(50).weights).all()


def test_a_sweep_gives_each_seed_its_own_run():
    settings = {
        "features": learner(env="CartPole-v1").settings.features,
        "alpha": ALPHA,
        "epsilon": 0.2,
        "gamma": GAMMA,
    }
    study = td.sweep("q-learning", "CartPole-v1", seeds=[3, 4], episodes=10, jobs=1, **settings)
    alone = [learner(env="CartPole-v1", seed=seed).learn(episodes=10).steps for seed in (3, 4)]
    assert study.runs["steps"].tolist() == alone
