"""Does a policy beat the user's own rule?"""

import copy
from typing import Any

import numpy as np

from tdlab.envs.game import AnyGame
from tdlab.envs.gym.bridge import borrowed
from tdlab.errors import InputError
from tdlab.exact.rules import tabulated
from tdlab.exact.score import measure_name
from tdlab.exact.solve import solve_model
from tdlab.scoring.playing import play
from tdlab.scoring.sampled import Interval, fresh_values, interval

PAIRED_STEPS, LONGEST_EPISODE = 400_000, 2000
FEWEST_PAIRS, MOST_PAIRS = 30, 2000


def by_model(model: Any, env: Any, policy: Any, own: Any, baseline: Any, objective: dict[str, Any]) -> dict[str, Any]:
    """The fields of a verdict that compare the two, with a line for it. `own` is the policy's value in the model."""
    given = baseline.policy if hasattr(baseline, "act") else baseline
    table = tabulated(given, env if model.samples else model, "baseline")
    measure = measure_name(**objective)
    if model.samples:
        own, other = (fresh_values(model, each, objective) for each in (policy, table))
        return _fields(other.mean(), (own - other).mean(), interval(own - other), measure)
    other = solve_model(model, policy=table, **objective).start_value
    return _fields(other, 0.0 if np.isclose(own, other, 1e-9, 0) else own - other, None, measure)


def by_simulation(env: Any, policy: Any, baseline: Any, seed: int) -> dict[str, Any]:
    if isinstance(env, AnyGame):
        raise InputError("baseline has no meaning for a game")
    env, cap, steps, pairs = borrowed(env), env.limit or LONGEST_EPISODE, 0, list[tuple[float, float]]()
    if hasattr(policy, "act") and env.masked and env.mask is None:
        policy = copy.deepcopy(policy)  # it remembers the masks that it is given
    seeds = np.random.SeedSequence(seed, spawn_key=[3]).generate_state(MOST_PAIRS).tolist()
    while len(pairs) < FEWEST_PAIRS or (steps < PAIRED_STEPS and len(pairs) < MOST_PAIRS):
        own, other = (play(each, env, seeds[len(pairs)], cap, 1.0) for each in (policy, baseline))
        per = cap if env.continuing else 1
        pairs.append((own.total / per, other.total / per))
        steps += own.steps + other.steps
    own_returns, others = np.array(pairs).T
    measure = f"{'reward per step' if env.continuing else 'mean return'} over {len(pairs):,} paired episodes"
    return _fields(others.mean(), (own_returns - others).mean(), interval(own_returns - others), measure)


def _fields(value: float, difference: float, within: Interval | None, measure: str) -> dict[str, Any]:
    spread = " (95%: {:.4g} to {:.4g})".format(*within) if within else ""
    if within and within[0] < 0 < within[1]:
        outcome = "cannot be told from"
    else:
        outcome = "beats" if difference > 0 else "loses to" if difference else "ties with"
    how = f"It {outcome} the baseline: the difference is {difference:.4g}{spread}."
    line = f"{how} The baseline's {measure} is {value:.6g}."
    return {
        "baseline_value": float(value),
        "difference": float(difference),
        "difference_interval": within,
        "line": line,
    }
