"""Q-learning as users do it today: a NumPy loop, and two packages. Each steps Gymnasium's own environment."""

import contextlib
import io
import time

import gymnasium
import numpy as np

ALPHA, GAMMA, EPSILON, STEPS = 0.1, 0.99, 0.1, 50_000


def numpy_loop(task: str) -> float:
    env, rng = gymnasium.make(task), np.random.default_rng(0)
    q, (state, _) = np.zeros((env.observation_space.n, env.action_space.n)), env.reset(seed=0)
    began = time.perf_counter()
    for _ in range(STEPS):
        action = int(rng.integers(q.shape[1]) if rng.random() < EPSILON else q[state].argmax())
        after, reward, terminated, truncated, _ = env.step(action)
        q[state, action] += ALPHA * (reward + GAMMA * q[after].max() * (not terminated) - q[state, action])
        state = env.reset()[0] if terminated or truncated else after
    return STEPS / (time.perf_counter() - began)


def table_rl(task: str) -> float:
    from table_rl import explorers, learners, step_size_schedulers

    env = gymnasium.make(task)
    states, actions = env.observation_space.n, env.action_space.n
    explorer = explorers.ConstantEpsilonGreedy(EPSILON, actions)
    agent = learners.QLearning(states, actions, step_size_schedulers.ConstantStepSize(ALPHA), explorer, GAMMA)
    state, _ = env.reset(seed=0)
    began = time.perf_counter()
    for _ in range(STEPS):
        state, reward, terminated, truncated, _ = env.step(agent.act(state, True))
        agent.observe(state, reward, terminated, truncated, True)
        if terminated or truncated:
            state, _ = env.reset()
    return STEPS / (time.perf_counter() - began)


def bettermdptools(task: str) -> float:
    from bettermdptools.algorithms.rl import RL

    learner, steps = RL(gymnasium.make(task)), []
    learner.callbacks.on_env_step = steps.append
    settings = {"init_alpha": ALPHA, "min_alpha": ALPHA, "init_epsilon": EPSILON, "min_epsilon": EPSILON}
    began = time.perf_counter()
    with contextlib.redirect_stderr(io.StringIO()):  # its progress bar
        learner.q_learning(gamma=GAMMA, n_episodes=500, **settings)
    return len(steps) / (time.perf_counter() - began)
