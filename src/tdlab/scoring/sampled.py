"""Intervals for what a sampled model says, from models of fresh samples (after Mak, Morton and Wood 1999).

The best policy of one sampled model does no better on fresh ones than the truly best would. Each fresh model's own
optimum is too high on average, as it fits that model's luck. The true optimum lies between the two.
"""

from typing import Any

import numpy as np

from tdlab.exact.solve import Solution, solve_model

Interval = tuple[float, float]


def interval(samples: Any) -> Interval:
    """Student's 95% interval for the mean."""
    mean = samples.mean()
    half = half_width(((samples - mean) ** 2).sum(), len(samples))
    return float(mean - half), float(mean + half)


def half_width(spread: Any, samples: Any) -> Any:
    """Of that interval, from the sum of squared deviations. One sample bounds nothing."""
    from scipy.special import stdtrit

    freedom = np.maximum(samples - 1, 1)
    return np.where(samples > 1, stdtrit(freedom, 0.975) * np.sqrt(spread / freedom / (freedom + 1)), np.inf)


def fresh_values(model: Any, policy: Any, objective: dict[str, Any]) -> Any:
    """A policy's value from the start in each fresh model; with None, each model's optimum."""
    return np.array([solve_model(fresh, policy=policy, **objective).start_value for fresh in model.replicas()])


def everywhere(model: Any, best: Solution) -> Any:
    """Its policy, with some legal action in the states that its samples never reached."""
    return np.where(model.mask.any(axis=1), best.policy, model.simulator.legal_pairs().argmax(axis=1))


def value_interval(model: Any, solution: Solution, policy: Any, objective: dict[str, Any]) -> Interval:
    upper = fresh_values(model, policy, objective)
    if policy is None and objective.get("horizon"):  # the best policy then changes with time, so it has no table
        low, high = interval(upper)
        return low - 2 * max(upper.mean() - solution.start_value, 0), high
    lower = fresh_values(model, everywhere(model, solution), objective) if policy is None else upper
    return min(interval(lower)[0], solution.start_value), max(interval(upper)[1], solution.start_value)


def estimated_gap(model: Any, best: Solution, policy: Any, objective: dict[str, Any]) -> tuple[float, float, Interval]:
    """A policy's value, its gap, and an interval for that."""
    own, lower, upper = (fresh_values(model, each, objective) for each in (policy, everywhere(model, best), None))
    if not np.isfinite(own).all():
        return -np.inf, np.inf, (np.inf, np.inf)
    low, high = max(interval(lower - own)[0], 0.0), max(interval(upper - own)[1], 0.0)
    return float(own.mean()), float(np.clip((lower - own).mean(), low, high)), (low, high)
