"""A verdict by simulation, for environments with no known model."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from tdlab.agents.agent import Agent
from tdlab.envs.gym.bridge import Bridge
from tdlab.exact.score import measure_name
from tdlab.io.notebooks import card
from tdlab.methods.choices import EpsilonGreedy
from tdlab.runtime import milestones
from tdlab.runtime.evidence import SETTLED, trail_of, weigh
from tdlab.runtime.trials import STEP_CAP
from tdlab.scoring.evaluation import evaluate
from tdlab.scoring.rollouts import improvement

_SETTLED = (
    "The policy has settled: it has stopped improving, and its values are steady and match the simulated returns."
)


@dataclass(frozen=True)
class Estimate:
    """What can be said without the exact answer. The figures that need one are None."""

    mean: float  # undiscounted return
    interval: tuple[float, float]
    cut_off: int
    visited: int | None  # states, in learning; these two are None where states are continuous
    states: int | None
    settled: bool | None  # None for prediction, and for a run too short to tell
    verdict: tuple[str, ...] = field(repr=False)
    start_value: None = field(default=None, repr=False)
    optimal_start_value: None = field(default=None, repr=False)
    gap: None = field(default=None, repr=False)
    rms_error: None = field(default=None, repr=False)
    baseline_value: float | None = field(default=None, repr=False)
    difference: float | None = field(default=None, repr=False)  # from the baseline
    difference_interval: tuple[float, float] | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return "\n".join(self.verdict)

    def _repr_html_(self) -> str:
        facts = {"mean": self.mean, "interval": "{:.4g} to {:.4g}".format(*self.interval)}
        return card(self.verdict[0], facts | {name: getattr(self, name) for name in ("cut_off", "visited", "settled")})


def estimate(agent: Agent, notes: Iterable[str]) -> Estimate:
    env, settings = agent.env, agent.settings
    cap = env.limit or (STEP_CAP if env.compiled else STEP_CAP // 5)
    steps = 10_000_000 if env.compiled and not settings.features else 400_000
    trial = evaluate(agent, int(np.clip(steps // cap, 20, 1000)), max_steps=cap)
    controls = settings.given_policy is None
    lines = [
        "There is no known model, so the best possible is unknown, and the "
        f"{'greedy' if controls else 'given'} policy was simulated.",
        f"It learned the {measure_name(agent.gamma, settings.average_reward)}. {trial}",
    ]
    if trial.cut_off == len(trial.returns) and (env.per_step or not env.limit):
        lines.append(f"That is {trial.returns.sum() / trial.steps:.6g} a step.")
    visited = states = settled = None
    if not env.continuous:
        seen = agent.batch.memory["visited"][0]
        visited, states = int(np.count_nonzero(seen)), env.rows.coding.size if isinstance(env, Bridge) else env.n_states
        size = f"{states:,}" if states < 10**12 else f"about 10^{round(math.log10(states))}"
        lines.append(f"Learning visited {visited:,} of {size} states.")
        if unknown := len(np.setdiff1d(trial.states, np.flatnonzero(seen))):
            lines.append(f"The simulation met {unknown:,} that it never did.")
    if controls and (doubts := doubts_about(agent)) is not None:
        settled = not doubts
        lines += [f"The policy has not settled: {'; '.join(doubts)}.", advice(agent)] if doubts else [_SETTLED]
    return Estimate(trial.mean, trial.interval, trial.cut_off, visited, states, settled, (*lines, *notes))


def doubts_about(agent: Agent) -> list[str] | None:
    """The reasons to think that more learning would help; None if the run is too short to tell."""
    batch, env = agent.batch, agent.env
    if not milestones.latest(batch):
        return None
    found = weigh(batch, trail := trail_of(batch))
    if not np.isfinite(found.loss):
        return ["it has found nothing that makes one action better than another"]
    side = "above" if found.excess > 0 else "below"
    texts = (
        f"it has gained about {_percent(found.loss)} since step {found.since:,}",
        f"its values have moved by {_percent(found.drift)} since step {found.since:,}",
        f"its values are {_percent(abs(found.excess))} {side} the simulated returns",
        f"{_percent(found.unfamiliar)} of the states were seen too seldom to judge",
    )
    doubts = list(compress(texts, found.exceeds(SETTLED)))
    if not doubts and env.starts_anywhere and (better := improvement(batch, trail)).share > SETTLED.loss:
        state, action = env.state_label(better.state), env.action_label(better.action)
        return [f"rollouts find better actions, such as {action} in state {state}, which gains {better.gain:.3g}"]
    return doubts


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.995 else "over 100%"


def advice(agent: Agent) -> str:
    """What to try next, when a run has fallen short."""
    settings = agent.settings
    ideas = ["call learn() again" if agent.stopped == "cap" else "learn for longer"]
    if isinstance(settings.alpha, float):
        ideas.append("leave alpha unset so that it decays")
    if not settings.practice and agent.env.model is None and isinstance(settings.exploration, EpsilonGreedy):
        ideas += ["leave epsilon unset so that it explores further"] * isinstance(settings.exploration.epsilon, float)
    if settings.features:
        ideas.append("try finer features")
    elif agent.stopped == "cap":
        ideas.append("describe the problem with fewer states")
    return f"To come closer, {', or '.join(ideas)}."
