"""Trying a policy out by simulation."""

import math
from dataclasses import dataclass, field

import numpy as np

from tdlab.agents.agent import Agent
from tdlab.agents.batch import NEVER, Batch
from tdlab.agents.pacing import Pace
from tdlab.agents.settings import settle
from tdlab.engine.one_step import NoCredit
from tdlab.errors import InputError, count
from tdlab.jit import Array

STEP_CAP = 10_000  # for an environment with no limit of its own


@dataclass(frozen=True)
class Evaluation:
    mean: float  # undiscounted return
    interval: tuple[float, float]  # 95% confidence, for the mean
    cut_off: int  # episodes that were stopped before they ended; they count with what they had earned
    max_steps: int
    returns: Array = field(repr=False, compare=False)

    def __str__(self) -> str:
        low, high = self.interval
        line = f"Over {len(self.returns):,} episodes the mean return is {self.mean:.6g} (95%: {low:.4g} to {high:.4g})."
        return line + (f" {self.cut_off:,} were cut off after {self.max_steps:,} steps." if self.cut_off else "")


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
    env, episodes = agent.env, count("episodes", episodes, 1, 100_000_000)
    cap = count("max_steps", (env.limit or STEP_CAP) if max_steps is None else max_steps, 1)
    cap = min(cap, env.limit or NEVER)
    seed = agent.seed ^ 1 << 63 if seed is None else count("seed", seed, high=2**64 - 1)
    policy = agent.predicted_policy if agent.settings.predicts else agent.policy
    trial = Batch(env, settle("td", env, {"policy": policy, "alpha": 1}), [seed], rows=episodes, limit=cap)
    trial.learner = trial.learner._replace(credit=NoCredit())
    trial.runs["last_episode"] = episodes
    with Pace(0, episodes, "episodes", progress) as pace:
        while trial.runs["episodes"][0] < episodes:
            trial.advance(pace.steps)
            pace.lap(pace.steps, int(trial.runs["episodes"][0]))
    returns = trial.history["reward"][0].copy()
    return Evaluation(float(returns.mean()), interval(returns), episodes - int(trial.runs["held"][0]), cap, returns)


def interval(samples: Array) -> tuple[float, float]:
    """Student's 95% interval for the mean."""
    from scipy.special import stdtrit

    if len(samples) < 2:
        return -math.inf, math.inf
    half = stdtrit(len(samples) - 1, 0.975) * np.std(samples, ddof=1) / math.sqrt(len(samples))
    return float(samples.mean() - half), float(samples.mean() + half)
