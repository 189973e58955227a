"""The network's passes and its optimiser, against plain NumPy."""

import numpy as np
import pytest

import tdlab as td

SIZES, BATCH, ALPHA, GAMMA = [2, 5, 4, 3], 8, 0.01, 0.9
LOW, HIGH = np.array([-1.2, -0.07]), np.array([0.6, 0.07])
HERE, THERE = [-0.5, 0.03], [0.2, -0.05]


def learner(double=False, env="MountainCar-v0", seed=0, **network):
    features = td.MLP(SIZES[1:-1], **{"batch": BATCH, "replay": 50, "every": 1, "warm_up": 1} | network)
    return td.QLearning(env, features=features, alpha=ALPHA, epsilon=0.2, gamma=GAMMA, double=double, seed=seed)


def forward(weights, point):
    x = 2 * (point - LOW) / (HIGH - LOW) - 1
    for outputs in SIZES[1:]:
        layer, weights = np.split(weights, [(len(x) + 1) * outputs])
        x = np.append(x, 1) @ layer.reshape(-1, outputs)
        x = np.maximum(x, 0) if len(weights) else x
    return x


def slope(function, weights):
    return np.array([function(weights + h) - function(weights - h) for h in 1e-6 * np.eye(len(weights))]) / 2e-6


def test_values_are_the_forward_pass():
    agent, points = learner(), np.random.default_rng(0).uniform(LOW, HIGH, (20, 2))
    np.testing.assert_allclose(agent.values(points), [forward(agent.weights, point) for point in points], atol=1e-12)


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

    def loss(weights):
        errors = []
        for state, action, reward, after, terminated in (steps[i] for i in replay.samples):
            best = forward(before if double else frozen, after).argmax()
            errors.append(
                reward + GAMMA * (not terminated) * forward(frozen, after)[best] - forward(weights, state)[action]
            )
        return np.mean(np.square(errors)) / 2

    assert len(set(replay.samples)) > 1
    np.testing.assert_allclose(replay.gradient, -slope(loss, before), atol=1e-7)


def test_adam_by_hand():
    agent = learner(replay=1)
    weights, mean, square = agent.weights, 0, 0
    for t, reward in enumerate([2.0, -1.0, 0.5], 1):
        agent.update(HERE, 1, reward, THERE, True)
        gradient = (reward - forward(weights, HERE)[1]) * slope(lambda w: forward(w, HERE)[1], weights)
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


def test_resuming_and_evaluating_change_nothing(tmp_path):
    whole, agent = learner(env="CartPole-v1", target_every=30).learn(500), learner(env="CartPole-v1", target_every=30)
    for steps in 0, 101, 1, 398:
        agent.learn(steps).save(tmp_path / "a.npz")
        agent = td.load(tmp_path / "a.npz")
        assert td.evaluate(agent, 2, max_steps=5).mean == 5
    assert agent.weights.tobytes() == whole.weights.tobytes()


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
