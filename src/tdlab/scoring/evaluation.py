"""Trying a policy out by simulation."""

import numbers
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from tdlab.agents.agent import Agent
from tdlab.agents.builtin import BY_NAME
from tdlab.envs.game import AnyGame
from tdlab.envs.gym.bridge import Bridge, borrowed
from tdlab.envs.make import make
from tdlab.errors import InputError, count, number, require_room
from tdlab.jit import Array
from tdlab.methods.features import Linear
from tdlab.runtime.layout import NEVER
from tdlab.runtime.training import train
from tdlab.runtime.trials import STEP_CAP, trial_batch
from tdlab.scoring.matches import play_match
from tdlab.scoring.playing import play
from tdlab.scoring.sampled import interval


@dataclass(frozen=True)
class Evaluation:
    mean: float  # undiscounted return
    interval: tuple[float, float]  # 95% confidence, for the mean
    discounted: float  # the mean return, discounted by gamma
    gamma: float
    cut_off: int  # episodes that were stopped before they ended; they count with what they had earned
    max_steps: int  # the longest that one of those ran, or with none, that it could have
    returns: Array = field(repr=False, compare=False)
    steps: int = field(repr=False)
    states: Array | None = field(repr=False, compare=False)  # those visited, where there is no model
    soonest_cut: int = field(repr=False)  # less than max_steps, if the environment cuts episodes off at varying times

    def __str__(self) -> str:
        low, high = self.interval
        line = f"Over {len(self.returns):,} episodes the mean return is {self.mean:.6g} (95%: {low:.6g} to {high:.6g})."
        line += f" Discounted by {self.gamma:g}, it is {self.discounted:.6g}." * (self.gamma < 1)
        after = f"{self.soonest_cut:,} to " * (self.soonest_cut < self.max_steps) + f"{self.max_steps:,}"
        return line + (f" {self.cut_off:,} were cut off after {after} steps." if self.cut_off else "")


def evaluate(
    agent: Any,
    env: Any = None,
    episodes: int = 1000,
    *,
    opponent: Any = None,
    gamma: float | None = None,
    max_steps: int | None = None,
    seed: int | None = None,
    progress: bool | None = None,
) -> Any:
    """Play a policy, and say what it earns. An agent plays its greedy policy, or the one it predicts, and is unchanged.

    The result is an `Evaluation`, or in a game for two a `Match`.

    Args:
        agent: An agent, or with `env`, a policy: a function from a state to an action, a dict, or a table.
        env: Where a policy is to be played: anything that `make` takes. A number in its place is `episodes`.
        episodes: How many to play.
        opponent: In a game for two: "random", which is the default, another agent, or a function from a position to
            its move. A function that has a parameter `rng` is given a generator.
        gamma: For the discounted return. The default is the agent's, or the environment's.
        max_steps: Cut an episode off after this many. The default is the environment's limit, or else 10,000.
        seed: The same seed gives the same episodes. The default follows from the agent's, or for a policy is 0.
        progress: Whether to show a bar. By default a long run does.

    Example:
        >>> td.evaluate(td.QLearning("cliff", alpha=0.5, epsilon=0.1, seed=0).learn(episodes=500)).mean
        -13.0
    """
    if isinstance(env, numbers.Number):
        env, episodes = None, cast(int, env)
    if isinstance(agent, Agent) == (env is not None):
        raise InputError("evaluate takes an agent, or a policy and env=; td.check scores a table of values")
    if env is None:
        env, usual_gamma, usual_seed = agent.env, agent.gamma, agent.seed ^ 1 << 63
    else:
        usual_gamma, usual_seed = 1.0 if (env := make(env)).per_step else env.gamma, 0
    is_match = getattr(env, "players", 1) == 2
    if opponent is not None and not is_match:
        raise InputError(f"opponent has no meaning here, as {env.name} is not a game for two")
    if gamma is not None and is_match:
        raise InputError("gamma has no meaning for a match, whose returns are not discounted")
    episodes = count("episodes", episodes, 1 + is_match, 100_000_000)
    require_room(f"the returns of {episodes:,} episodes", 40 * episodes)
    cap = min(count("max_steps", (env.limit or STEP_CAP) if max_steps is None else max_steps, 1), env.limit or NEVER)
    seed = count("seed", usual_seed if seed is None else seed, high=2**64 - 1)
    gamma = number("gamma", usual_gamma if gamma is None else gamma, 0, 1)
    if not isinstance(agent, Agent):
        if isinstance(env, AnyGame):
            raise InputError("in a game, evaluate takes an agent")
        if isinstance(env, Bridge):
            return _in_python(agent, env, episodes, seed, cap, gamma)
        follower = {"features": Linear(_one)} if env.continuous else {}
        agent = BY_NAME["td"](env, policy=agent.policy if hasattr(agent, "act") else agent, alpha=1, seed=0, **follower)
    if is_match:
        return play_match(agent, "random" if opponent is None else opponent, episodes, cap, seed, progress)
    trial = trial_batch(agent.batch, seed, cap, episodes, gamma)
    if not env.model:  # learning has shown about how long an episode lasts
        trial.expect(episodes * min(cap, agent.steps // (1 + agent.episodes)))
    train(trial, episodes=episodes, progress=progress)
    returns, (tally,) = trial.history["reward"][0, :episodes].copy(), trial.memory["tally"]
    states = np.flatnonzero(trial.memory["visited"][0]) if "visited" in trial.memory else None
    truncated = trial.env.truncated if isinstance(trial.env, Bridge) else None
    cuts, cut_off = (
        trial.history["steps"][0, truncated or []].astype(int).tolist(),
        episodes - int(tally["terminations"]),
    )
    cuts += [cap] * (len(cuts) < cut_off or not cuts)
    return _summary(returns, tally["discounted"] / episodes, gamma, cut_off, cuts, int(trial.runs["steps"][0]), states)


def _one(point: Array) -> Array:
    """A feature for a learner that will only follow a policy."""
    return np.ones(1)


def _in_python(policy: Any, env: Any, episodes: int, seed: int, cap: int, gamma: float) -> Evaluation:
    env, seeds = borrowed(env), np.random.SeedSequence(seed).generate_state(episodes).tolist()
    returns, discounted, steps, ended = np.array([play(policy, env, each, cap, gamma) for each in seeds]).T
    cuts = steps[ended == 0].astype(int).tolist()
    return _summary(returns, discounted.mean(), gamma, len(cuts), cuts or [cap], int(steps.sum()), None)


def _summary(
    returns: Array, discounted: float, gamma: float, cut_off: int, cuts: list[int], steps: int, states: Array | None
) -> Evaluation:
    figures = float(returns.mean()), interval(returns), float(discounted), gamma, cut_off, max(cuts)
    return Evaluation(*figures, returns, steps, states, min(cuts))
