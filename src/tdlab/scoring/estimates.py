"""A verdict by simulation, for environments with no known model."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from tdlab.agents.agent import Agent
from tdlab.envs.gym.bridge import Bridge
from tdlab.io.notebooks import card
from tdlab.scoring.evaluation import STEP_CAP, evaluate

SETTLED = 0.05  # the share of the states that it uses in which a settled policy may still have changed


@dataclass(frozen=True)
class Estimate:
    """What can be said without the exact answer. The figures that need one are None."""

    mean: float  # undiscounted return
    interval: tuple[float, float]
    cut_off: int
    visited: int | None  # states, in learning; these three are None where states are continuous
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
    env, quick = agent.env, agent.env.compiled
    cap = env.limit or (STEP_CAP if quick else STEP_CAP // 5)
    trial = evaluate(
        agent,
        int(np.clip((10_000_000 if quick and not agent.settings.features else 400_000) // cap, 20, 1000)),
        max_steps=cap,
    )
    subject = "greedy" if agent.settings.given_policy is None else "given"
    lines = [
        f"There is no known model, so the best possible is unknown, and the {subject} policy was simulated.",
        str(trial),
    ]
    if trial.cut_off == len(trial.returns) and not env.limit:
        lines.append(f"That is {trial.returns.sum() / trial.steps:.6g} a step.")
    if env.continuous:
        return Estimate(trial.mean, trial.interval, trial.cut_off, None, None, None, (*lines, *notes))
    memory = agent.batch.memory
    visited = int(memory["visited"].sum())
    states = env.rows.coding.size if isinstance(env, Bridge) else env.n_states
    size = f"{states:,}" if states < 10**12 else f"about 10^{round(states.bit_length() * 0.30103)}"
    lines.append(f"Learning visited {visited:,} of {size} states.")

    assert trial.states is not None
    known = trial.states[trial.states < env.n_states]
    known = known[memory["visited"][0, known]]
    if unknown := len(trial.states) - len(known):
        lines.append(f"The simulation met {unknown:,} that it never did.")
    settled = None
    if subject == "greedy" and agent.batch.notes.get("milestones", 0) >= 2:
        changed = unknown + int((memory["earlier_policies"][0, known] != agent.policy[known]).sum())
        settled = changed <= SETTLED * len(trial.states)
        lines.append(
            f"The policy has {'' if settled else 'not '}settled: since about 70% of the way through, it changed in "
            f"{changed:,} of the {len(trial.states):,} states that it uses."
            + ("" if settled else " Learn for longer, unless those choices are close to ties.")
        )
    return Estimate(trial.mean, trial.interval, trial.cut_off, visited, states, settled, (*lines, *notes))
