"""How good a policy or a table of values is, measured against the exact answer."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from tdlab.envs.mdp import MDP
from tdlab.envs.reach import reached
from tdlab.errors import InputError, number
from tdlab.exact.arrival import can_arrive, goal_fault, has_goal
from tdlab.exact.chains import visits
from tdlab.exact.exploring import Exploring, exploring_values
from tdlab.exact.graphs import closed_loops
from tdlab.exact.policies import as_probabilities
from tdlab.exact.problem import Array, Chain, Problem
from tdlab.exact.solve import Solution, solve_forever, solve_model, start_mean
from tdlab.io.notebooks import card

ACCURACY = 1e-9  # relative differences below this are rounding
LOSSES_KEPT = 5
LIMIT_WORK = 2e8  # the most outcome updates to spend on returns within the step limit


class Loss(NamedTuple):
    """A mistake: q*(state, best) - q*(state, action) = loss."""

    state: int
    action: int
    best: int
    loss: float


@dataclass(frozen=True)
class Check:
    """A comparison with the exact answer; printing it gives a verdict. Under average reward, values are gains.

    A prediction has `estimated_start_value`, and None for the figures that involve the optimum.
    """

    start_value: float  # the exact value of the policy
    optimal_start_value: float | None = None
    gap: float | None = None
    relative_gap: float | None = None  # as a share of the optimum's size
    rms_error: float | None = None
    estimated_start_value: float | None = None
    losses: tuple[Loss, ...] = ()  # ranked by loss times expected visits
    ends: bool = True  # whether every episode ends
    stuck_in: int | None = None  # a state on a loop that the policy never leaves, in a task that could end
    return_within_limit: float | None = None  # undiscounted
    best_within_limit: float | None = None
    verdict: tuple[str, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        return "\n".join(self.verdict + self.notes)

    def _repr_html_(self) -> str:
        names = "start_value", "estimated_start_value", "optimal_start_value", "gap", "rms_error"
        return card(self.verdict[0], {name: getattr(self, name) for name in names})


def score(
    model: MDP,
    *,
    policy: Any,
    values: Any = None,
    gamma: float | None = None,
    average_reward: bool = False,
    optimal: Solution | None = None,
    exploring: Exploring | None = None,
    subject: str = "The greedy policy",
) -> Check:
    """Compare a policy with the best one, and (states,) `values` with the optimal values.

    With `exploring`, they are compared with the values of a learner that goes on exploring in that way.
    `optimal` saves solving the model again; `subject` is what the verdict calls the policy.
    """
    probabilities = as_probabilities(policy, model.mask)
    optimal = optimal or solve_model(model, gamma, average_reward=average_reward)
    discount = 1.0 if average_reward else number("gamma", model.gamma if gamma is None else gamma, 0, 1)
    own = solve_forever(model, discount, probabilities, average=average_reward)
    aimed = exploring_values(model, discount, exploring, optimal) if exploring else optimal
    problem = Problem.of(model, 1.0)
    chain = problem.chain(probabilities)
    visited = reached(chain.moves, model.start)
    # Where rewards cancel to a value near 0, rounding is on the scale of the values along the way.
    cancels = model.reward.min(initial=0) < 0 < model.reward.max(initial=0) or average_reward
    along = abs(optimal.v[visited & np.isfinite(optimal.v)]).max(initial=0) if cancels else 0
    rounding = ACCURACY * abs(optimal.start_value) + 1e-13 * along
    if (
        abs(optimal.start_value - own.start_value - rounding) < optimal.error_bound + own.error_bound
    ):  # too close to call
        optimal = solve_forever(model, discount, None, average=average_reward, iterate=False)
        own = solve_forever(model, discount, probabilities, average=average_reward, iterate=False)
    best = optimal.start_value
    gap = best - own.start_value
    headline, measure = None, measure_name(discount, average_reward)
    if gap <= rounding:
        worth = f"its {measure} is {own.start_value:.6g}"
        headline, sure = _as_good_as_any(model, problem, probabilities, visited, own, optimal, subject, worth)
        gap = 0.0 if sure or gap <= 1e-13 * max(abs(best), along) else gap
    check = Check(
        own.start_value,
        best,
        gap,
        relative_gap=gap / abs(best) if best else math.inf if gap else 0.0,
        rms_error=None if values is None else _rms_error(model, values, aimed, model.reachable),
    )
    if gap:
        often = visits(chain, discount, model.start, visited)
        check = replace(check, losses=_losses(probabilities, optimal, often))
    if model.limit and not average_reward and model.limit * (len(model.reward) + 10_000) <= LIMIT_WORK:
        check = replace(
            check,
            return_within_limit=solve_model(model, 1.0, policy=probabilities, horizon=model.limit).start_value,
            best_within_limit=solve_model(model, 1.0, horizon=model.limit).start_value,
        )
    check = _with_ending(check, model, chain, visited)
    verdict = [headline] if headline else [_shortfall(check, subject, measure), *_stuck_verdict(check, model)]
    verdict = [*_goal_verdict(model), *verdict, *_walled_in(model, problem), *_details(check, model)]
    if check.rms_error is not None:
        verdict.append(values_verdict(check.rms_error, exploring, best))
    return replace(check, verdict=tuple(verdict))


def score_prediction(
    model: MDP, *, policy: Any, values: Any, gamma: float | None = None, average_reward: bool = False
) -> Check:
    """Compare (states,) `values` with the true values of `policy`, over the states that it reaches.

    Differential values do not estimate the gain, so under average reward there is no estimated start value.
    """
    probabilities = as_probabilities(policy, model.mask)
    truth = solve_model(model, gamma, policy=probabilities, average_reward=average_reward)
    chain = Problem.of(model, 1.0).chain(probabilities)
    visited = reached(chain.moves, model.start)
    error = _rms_error(model, values, truth, visited)
    estimate = None if average_reward else start_mean(model, np.asarray(values, float))
    check = _with_ending(
        Check(truth.start_value, rms_error=error, estimated_start_value=estimate), model, chain, visited
    )
    measure = measure_name(model.gamma if gamma is None else gamma, average_reward)
    headline = f"The policy's true {measure} is {truth.start_value:.6g}"
    verdict = (
        *_goal_verdict(model),
        headline + ("." if estimate is None else f"; the estimate is {estimate:.6g}."),
        *_stuck_verdict(check, model),
        f"The estimates are off by {error:.3g} (RMS over the states that the policy reaches).",
    )
    return replace(check, verdict=verdict)


def _rms_error(model: MDP, values: Any, truth: Solution, states: Array) -> float:
    values = np.asarray(values, float)
    if values.shape != truth.v.shape:
        raise InputError(f"values must be shaped {truth.v.shape}, one for each state, not {values.shape}")
    states = states & model.mask.any(axis=1)
    for state in np.flatnonzero(states & ~np.isfinite(values)):
        raise InputError(f"the value of state {state} is {values[state]}, not a finite number")
    return float(rms_error(values, truth, states))


def rms_error(values: Array, truth: Solution, states: Array) -> Any:
    """[..., state] -> [...], over those of `states` whose true value is finite."""
    finite = states & np.isfinite(truth.v)
    if not finite.any():
        return np.full(values.shape[:-1], abs(truth.v[states]).max(initial=0))  # inf, or NaN if they are unknown
    error = values[..., finite] - truth.v[finite]
    if truth.gain is not None:
        error -= error.mean(axis=-1, keepdims=True)  # differential values are fixed only up to a constant
    scale = abs(error).max(axis=-1, initial=1e-300)  # so that no square overflows
    return scale * np.sqrt(((error / scale[..., None]) ** 2).mean(axis=-1))


def states_reached(model: MDP, probabilities: Array) -> Array:
    """(states,) where a policy can ever act."""
    return reached(Problem.of(model, 1.0).chain(probabilities).moves, model.start)


def _losses(probabilities: Array, optimal: Solution, often: Array) -> tuple[Loss, ...]:
    """The gap is the sum over pairs of visits * loss, so rank mistakes by their part in that sum."""
    states, actions = np.nonzero((probabilities > 0) & ((often > 0) & np.isfinite(optimal.v))[:, None])
    best = optimal.policy[states]
    loss = optimal.q[states, best] - optimal.q[states, actions]
    mistakes = np.flatnonzero(loss > ACCURACY * abs(optimal.v[states]))
    cost = loss[mistakes] * often[states[mistakes]] * probabilities[states[mistakes], actions[mistakes]]
    ranked = mistakes[np.argsort(-cost, kind="stable")]
    worst_in_state = np.sort(np.unique(states[ranked], return_index=True)[1])
    return tuple(
        Loss(int(states[i]), int(actions[i]), int(best[i]), float(loss[i]))
        for i in ranked[worst_in_state[:LOSSES_KEPT]]
    )


def _with_ending(check: Check, model: MDP, chain: Chain, visited: Array) -> Check:
    stuck = np.flatnonzero(visited & (closed_loops(chain) >= 0))
    could_end = model.terminated[np.repeat(model.reachable, np.diff(model.first[:: model.n_actions]))].any()
    return replace(check, ends=not len(stuck), stuck_in=int(stuck[0]) if len(stuck) and could_end else None)


def measure_name(gamma: float, average_reward: bool) -> str:
    if average_reward:
        return "reward per step"
    return f"value from the start ({'total reward' if gamma == 1 else f'discounted, gamma {gamma:g}'})"


def _stuck_verdict(check: Check, model: MDP) -> list[str]:
    if check.stuck_in is None:
        return []
    return [f"It never reaches the end from state {model.state_label(check.stuck_in)}: it loops forever."]


def _goal_verdict(model: MDP) -> list[str]:
    fault = goal_fault(model)
    return [f"{fault.text[0].upper()}{fault.text[1:]}."] if fault else []


def _walled_in(model: MDP, problem: Problem) -> list[str]:
    """Of a grid where only some of the starts can reach a goal."""
    if not has_goal(model) or np.count_nonzero(model.start) == 1:
        return []
    lost = np.flatnonzero((model.start > 0) & ~can_arrive(model, problem, model.mask))
    if len(lost) in (0, np.count_nonzero(model.start)):
        return []
    return [f"The goal is walled off from {len(lost):,} of the starts, such as {model.state_label(int(lost[0]))}."]


def _as_good_as_any(
    model: MDP, problem: Problem, policy: Array, visited: Array, own: Solution, best: Solution, subject: str, worth: str
) -> tuple[str, bool]:
    """The headline for a policy whose value cannot be told from the best, and whether it surely is the best."""
    if (fault := goal_fault(model)) and fault.fatal:
        return f"{subject} earns as much as any: {worth}.", True
    astray = visited & ~can_arrive(model, problem, policy > 0)
    if astray.any():
        astray &= can_arrive(model, problem, model.mask)
    if not astray.any():
        return f"{subject} is optimal: {worth}.", True
    floor = best.v * (1 - ACCURACY * np.sign(best.v)) - 1e-13 * abs(model.reward).max()
    floor -= best.error_bound + own.error_bound
    needless = astray & (can_arrive(model, problem, model.mask & (best.q >= floor[:, None])) | (own.v < floor))
    state = model.state_label(int((needless if needless.any() else astray).argmax()))
    never = f"never reaches the {'goal' if has_goal(model) else 'end'} from state {state}"
    if needless.any():
        return (
            f"{subject} {never}, and its value hides that: {worth}, within rounding of the best. "
            "For arriving to count, raise gamma or the reward for it."
        ), False
    if has_goal(model):
        return f"{subject} {never}, yet no policy earns more: {worth}. As the task is set, arriving pays less.", True
    return f"{subject} is optimal: {worth}. It {never}, as going on pays more.", True


def _shortfall(check: Check, subject: str, measure: str) -> str:
    own, best, share = check.start_value, check.optimal_start_value, check.relative_gap or 0.0
    if own == -math.inf:
        return f"{subject} can lose without bound; the best {measure} is {best:.6g}."
    below = "less than 0.01%" if share < 1e-4 else f"{100 * share:.3g}%" if share <= 1 else f"{check.gap:.6g}"
    return f"{subject} is {below} below optimal: its {measure} is {own:.6g}, and the best is {best:.6g}."


def _details(check: Check, model: MDP) -> list[str]:
    lines = [
        f"It loses most in state {model.state_label(state)}, where it takes action {model.action_label(action)} "
        f"and {model.action_label(better)} is better by {loss:.3g}."
        for state, action, better, loss in check.losses[:1]
    ]
    if check.return_within_limit is not None:
        lines.append(
            f"Within the limit of {model.limit:,} steps, an episode returns {check.return_within_limit:.6g} on "
            f"average; the best possible is {check.best_within_limit:.6g}."
        )
    return lines


def values_verdict(error: float, exploring: Exploring | None, size: float) -> str:
    """How far a table of about this `size` is from the values that its method aims for, and which those are."""
    if exploring and not math.isfinite(error):
        return f"The method aims for the values of {exploring}, and no finite ones were found to compare with."
    aim = f"those of {exploring}, which the method aims for" if exploring else "the best possible values"
    if error <= ACCURACY * abs(size):
        return f"The values are exact: they are {aim}."
    return f"The values are off by {error:.3g} from {aim} (RMS over all reachable states, rare ones too)."
