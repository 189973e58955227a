"""Trying a policy out by simulation."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tdlab.agents.agent import Agent
from tdlab.engine.credit.one_step import NoCredit
from tdlab.engine.policies import Greedy
from tdlab.envs.gym.bridge import Bridge
from tdlab.envs.gym.copying import copy_of
from tdlab.errors import InputError, count, require_room
from tdlab.jit import Array
from tdlab.methods.method import EXPLORING, Method, Settings
from tdlab.methods.settling import settle
from tdlab.runtime.batch import NEVER, Batch
from tdlab.runtime.training import train

STEP_CAP = 10_000  # for an environment with no limit of its own


@dataclass(frozen=True)
class Evaluation:
    mean: float  # undiscounted return
    interval: tuple[float, float]  # 95% confidence, for the mean
    cut_off: int  # episodes that were stopped before they ended; they count with what they had earned
    max_steps: int  # the longest that one of those ran, or with none, that it could have
    returns: Array = field(repr=False, compare=False)
    steps: int = field(repr=False)
    states: Array | None = field(repr=False, compare=False)  # those visited, where there is no model
    soonest_cut: int = field(repr=False)  # less than max_steps, if the environment cuts episodes off at varying times

    def __str__(self) -> str:
        low, high = self.interval
        line = f"Over {len(self.returns):,} episodes the mean return is {self.mean:.6g} (95%: {low:.6g} to {high:.6g})."
        after = f"{self.soonest_cut:,} to " * (self.soonest_cut < self.max_steps) + f"{self.max_steps:,}"
        return line + (f" {self.cut_off:,} were cut off after {after} steps." if self.cut_off else "")


def evaluate(
    agent: Agent,
    episodes: int = 1000,
    *,
    max_steps: int | None = None,
    seed: int | None = None,
    progress: bool | None = None,
) -> Evaluation:
    """Play the agent's greedy policy, or the policy that it predicts. The agent does not change."""
    if not isinstance(agent, Agent):
        raise InputError(f"evaluate takes an agent, not {type(agent).__name__}; td.check scores a table or a policy")
    if getattr(agent.env, "players", 1) == 2:
        raise InputError("in self-play one side's gain is the other's loss, so there is no return to estimate")
    env, episodes = agent.env, count("episodes", episodes, 1, 100_000_000)
    require_room(f"the returns of {episodes:,} episodes", 40 * episodes)
    cap = count("max_steps", (env.limit or STEP_CAP) if max_steps is None else max_steps, 1)
    cap = min(cap, env.limit or NEVER)
    seed = agent.seed ^ 1 << 63 if seed is None else count("seed", seed, high=2**64 - 1)
    train(trial := trial_batch(agent, seed, cap, episodes), episodes=episodes, progress=progress)
    returns, ended = trial.history["reward"][0, :episodes].copy(), int(trial.memory["count"][0])
    states = np.flatnonzero(trial.memory["visited"][0]) if "visited" in trial.memory else None
    truncated = trial.env.truncated if isinstance(trial.env, Bridge) else None
    cuts = trial.history["steps"][0, truncated or []].astype(int).tolist()
    cuts += [cap] * (len(cuts) < episodes - ended or not cuts)
    mean, steps = float(returns.mean()), int(trial.runs["steps"][0])
    return Evaluation(mean, interval(returns), episodes - ended, max(cuts), returns, steps, states, min(cuts))


def _borrowed(env: Bridge) -> Bridge:
    """A whole copy, or else the environment itself, at the cost of the episode under way."""
    try:
        trial = env.around(copy_of(env.env), borrowed=True)
    except Exception:  # each library refuses to be copied in its own way
        trial, env.seeded = env.around(env.env, borrowed=True), False
    trial.truncated = []
    return trial


class _Trial(Method):
    """Follows the greedy or the given policy, and learns nothing."""

    def behaviour(self, parts: Any, usual: Any) -> Any:
        return usual if self.prediction else Greedy()

    def credit(self, parts: Any) -> NoCredit:
        return NoCredit(parts.counter())


def trial_batch(agent: Agent, seed: int, cap: int, episodes: int) -> Batch:
    env, settings, earlier = agent.env, agent.settings, {}
    agent.batch.cover()
    if isinstance(env, Bridge):
        env = _borrowed(env)
    trial = _Trial("trial", EXPLORING | {"policy"}, greedy=True, trial_limit=cap)
    following = replace(trial, greedy=False, prediction=True)
    if settings.features and not env.model and (settings.given_policy is None or env.continuous):
        earlier["weights"] = agent.batch.memory["weights"]
        settings = Settings(following if settings.predicts else trial, settings.value_function, settings.chosen, {})
    elif settings.given_policy is not None or env.model:
        policy = agent.policy if settings.given_policy is None else settings.given_policy
        settings = settle(following, env, {"policy": policy, "alpha": 1})
    else:
        settings = settle(trial, env, {"epsilon": 0, "alpha": 1})
        q = agent.batch.values()[None] if not agent.batch.parts.reads_as_stored else agent.batch.memory["weights"]
        earlier["weights"] = np.nan_to_num(q[..., : env.n_actions].mean(axis=0, keepdims=True), neginf=0)
    if agent.batch.parts.masks and not env.model:
        earlier["barred"] = agent.batch.memory["barred"]
    return Batch(env, settings, [seed], rows=episodes + 1, masks_given="barred" in earlier, earlier=earlier)


def interval(samples: Array) -> tuple[float, float]:
    """Student's 95% interval for the mean."""
    mean = samples.mean()
    half = half_width(((samples - mean) ** 2).sum(), len(samples))
    return float(mean - half), float(mean + half)


def half_width(spread: Any, samples: Any) -> Any:
    """Of that interval, from the sum of squared deviations. One sample bounds nothing."""
    from scipy.special import stdtrit

    freedom = np.maximum(samples - 1, 1)
    return np.where(samples > 1, stdtrit(freedom, 0.975) * np.sqrt(spread / freedom / (freedom + 1)), math.inf)
