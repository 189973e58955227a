"""How far from optimal an agent, a table or a policy is."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from tdlab.agents.agent import Agent
from tdlab.envs.game import Game
from tdlab.envs.loaders.table_files import read_table
from tdlab.envs.make import make
from tdlab.envs.mdp import MDP
from tdlab.envs.simulator import Simulator
from tdlab.errors import InputError, NoFiniteAnswer
from tdlab.exact.policies import epsilon_greedy
from tdlab.exact.rules import is_function_or_dict, tabulated
from tdlab.exact.score import ACCURACY, Check, measure_name, score, score_prediction
from tdlab.exact.solve import Solution, solve_model
from tdlab.exact.ties import greedy_policy
from tdlab.runtime.tracking import aim
from tdlab.scoring import baselines
from tdlab.scoring.best_play import GameVerdict, check_game
from tdlab.scoring.estimates import Estimate, advice, estimate
from tdlab.scoring.sampled import estimated_gap

EFFORT = 0.5  # of that which solve would spend on a simulator's model
_SIMULATED = "mean", "interval", "cut_off", "visited", "states", "settled"
WORTH_A_NOTE = 0.01  # relative gap
WORTH_COMPARING = 20_000  # states; on more, two further exact solutions cost too much for a remark


@dataclass(frozen=True, repr=False)
class Verdict(Check):
    """A check, with what a baseline or a simulator adds to it.

    Attributes:
        difference: The policy's value less `baseline_value`, with a 95% `difference_interval` unless it is exact.
        gap_interval: A 95% interval, where the model was sampled. The values are then estimates.
        cut: The most probability that one step of a simulator had in the tails that were cut from its model.
        mean: For an agent on a simulator, this and the fields after it are those of an `Estimate`.
    """

    baseline_value: float | None = None
    difference: float | None = None
    difference_interval: tuple[float, float] | None = None
    gap_interval: tuple[float, float] | None = None
    cut: float = 0.0
    mean: float | None = None
    interval: tuple[float, float] | None = None
    cut_off: int | None = None
    visited: int | None = None
    states: int | None = None
    settled: bool | None = None

    def __repr__(self) -> str:
        given = [each.name for each in fields(self) if each.repr and getattr(self, each.name) != each.default]
        return f"Verdict({', '.join(f'{name}={getattr(self, name)!r}' for name in given)})"


def check(
    learned: Any, env: Any = None, gamma: float | None = None, *, baseline: Any = None, quiet: bool = False
) -> Verdict | Estimate | GameVerdict:
    """Say how far from optimal an agent, a table or a policy is, and print the verdict.

    A simulator's model is worked out from its step function, and a small game is searched. Failing that, an agent is
    judged by simulation.

    Args:
        learned: An agent. With `env`, it may instead be a function from a state to an action, a dict, a (states,)
            policy, a (states, actions) table of values, or a file that holds one of those tables.
        env: Anything that `make` takes.
        gamma: With `env`, the discount. The default is the environment's own.
        baseline: A policy to compare with, such as your own rule: a function, a dict, a table or another agent.
        quiet: Do not print.

    Example:
        >>> gap = td.check(td.QLearning("cliff", alpha=0.5, epsilon=0.1, seed=0).learn(episodes=500)).gap
    """
    if isinstance(learned, Agent):
        if env is not None or gamma is not None:
            raise InputError("an agent is checked on its own environment and gamma; for others, pass agent.q")
        if model := learned.world.model:
            result: Any = _check_agent(learned, model, baseline)
        elif isinstance(learned.env, Game) and baseline is None:
            result = check_game(learned)
        else:
            result = _check_on_code(learned, baseline)
    elif env is None:
        raise InputError("to check a table or a policy, give its environment too: check(table, env)")
    else:
        result = _check_table(learned, make(env), gamma, baseline)
    if not quiet:
        print(result)
    return result


def _check_table(learned: Any, env: Any, gamma: float | None, baseline: Any) -> Verdict:
    if env.model is None and not isinstance(env, Simulator):
        raise InputError(f"{env.name} has no known model to check against")
    model, objective = env.find_model(), env.objective(gamma)
    learned = read_table(learned, model) if isinstance(learned, str | os.PathLike) else learned
    try:
        table = np.asarray(tabulated(learned, env if model.samples else model), float)
    except (TypeError, ValueError) as error:
        if is_function_or_dict(learned):
            raise
        raise InputError(f"check takes an agent or an array of numbers, not this {type(learned).__name__}") from error
    if table.shape == (model.n_states,):
        return _judged(model, env, table, None, baseline, objective, subject="The policy")
    if table.shape != model.mask.shape:
        raise InputError(
            f"{model.name} needs a table shaped {model.mask.shape} or a policy shaped ({model.n_states},), "
            f"not {table.shape}"
        )
    for state, action in np.argwhere(model.mask & model.reachable[:, None] & ~(table < np.inf)):
        raise InputError(f"the table holds {table[state, action]} for state {state}, action {action}")
    q = np.where(env.legal_pairs(), np.nan_to_num(table), -np.inf)
    q[~env.legal_pairs().any(axis=1)] = 0
    policy = greedy_policy(q, env.model, objective["gamma"])
    result = _judged(model, env, policy, q.max(axis=1), baseline, objective)
    if not table[model.mask].any():
        note = "The table is all zeros, so nothing was learned: see that a reward is ever reached, and explore more."
        return replace(result, notes=(note,))
    return result


def _judged(
    model: Any, env: Any, policy: Any, values: Any, baseline: Any, objective: dict[str, Any], **scoring: Any
) -> Verdict:
    result = Verdict(**vars(score(model, policy=policy, values=values, **objective, **scoring)), cut=model.cut)
    if model.samples:
        best = scoring.get("optimal") or solve_model(model, **objective)
        value, gap, (low, high) = estimated_gap(model, best, policy, objective)
        measure = measure_name(**objective)
        line = f"{scoring.get('subject', 'The greedy policy')} is between {low:.3g} and {high:.3g} below optimal (95%)"
        optimum = value + gap if np.isfinite(value) else best.start_value
        result = replace(result, start_value=value, optimal_start_value=optimum, gap=gap, gap_interval=(low, high))
        relative = gap / abs(optimum) if optimum else np.inf if gap else 0.0
        result = replace(result, relative_gap=relative, verdict=(f"{line}: its {measure} is about {value:.6g}.",))
    return _completed(result, model, env, policy, baseline, objective)


def _completed(result: Verdict, model: Any, env: Any, policy: Any, baseline: Any, objective: dict[str, Any]) -> Verdict:
    compared = (
        {} if baseline is None else baselines.by_model(model, env, policy, result.start_value, baseline, objective)
    )
    first, *others = result.verdict
    return replace(
        result, verdict=tuple(filter(None, [first, compared.pop("line", ""), *others, model.caveat])), **compared
    )


def _check_agent(agent: Agent, model: MDP, baseline: Any) -> Verdict:
    settings = agent.settings
    objective: dict[str, Any] = {"gamma": agent.gamma, "average_reward": bool(settings.average_reward)}
    notes = list(_nothing_learned(agent))
    if settings.given_policy is not None:
        policy = agent.predicted_policy
        values = (policy * np.where(policy > 0, agent.q, 0)).sum(axis=1)
        result = Verdict(**vars(score_prediction(model, policy=policy, values=values, **objective)), cut=model.cut)
        return replace(_completed(result, model, agent.env, policy, baseline, objective), notes=tuple(notes))
    optimal = solve_model(model, **objective)
    result = _judged(
        model, agent.env, agent.policy, agent.v, baseline, objective, optimal=optimal, exploring=aim(settings)
    )
    if not notes and (result.relative_gap or 0) > ACCURACY:
        notes += _why_short(agent, model, result, optimal, objective)
    return replace(result, notes=tuple(notes))


def _check_on_code(agent: Agent, baseline: Any) -> Verdict | Estimate:
    """By simulation, and for a simulator by its model too, if that can be had."""
    env, simulated = agent.env, estimate(agent, _nothing_learned(agent))
    if isinstance(env, Simulator) and not env.continuous:
        try:
            model = env.find_model(EFFORT)
        except Exception as error:  # perhaps the user's own, in a state that the agent never met
            simulated = replace(simulated, verdict=(*simulated.verdict, f"No model was worked out: {error}."))
        else:
            try:
                figures = {name: getattr(simulated, name) for name in _SIMULATED}
                return replace(_check_agent(agent, model, baseline), **figures)
            except NoFiniteAnswer as error:
                simulated = replace(simulated, verdict=(*simulated.verdict[1:], f"There is {error}."))
    if baseline is None:
        return simulated
    policy = agent if agent.settings.given_policy is None or env.continuous else agent.predicted_policy
    compared = baselines.by_simulation(env, policy, baseline, agent.seed)
    return replace(simulated, verdict=(*simulated.verdict, compared.pop("line")), **compared)


def _nothing_learned(agent: Agent) -> Iterator[str]:
    if not agent.steps:
        yield "The agent has not taken a step yet."
    elif not agent.saw_reward and not (
        agent.settings.predicts and agent.env.model and not agent.env.model.reward.any()
    ):
        yield (
            f"No reward was seen in {agent.steps:,} steps, so nothing was learned. Make sure that one can be reached; "
            "then try more steps, an optimistic q0, or the default exploration."
        )


def _why_short(agent: Agent, model: MDP, result: Check, optimal: Solution, objective: dict[str, Any]) -> Iterator[str]:
    way = aim(agent.settings)
    if way and (epsilon := way.epsilon) and model.n_states <= WORTH_COMPARING:
        own, shortest = (_exploring_value(model, q, epsilon, objective) for q in (agent.q, optimal.q))
        if own > shortest:
            yield (
                f"This is an on-policy method: it learns the best way to act while it goes on exploring, which is a "
                f"safer path. With epsilon = {epsilon:g} its policy is worth {own:.4g}, and the optimal one only "
                f"{shortest:.4g}. Q-learning finds the optimal path."
            )
            return
    if result.stuck_in is not None and agent.gamma == 1 and np.isfinite(result.start_value):
        yield "At gamma = 1 a delay costs nothing, so the values cannot tell progress from a loop; try gamma = 0.99."
    elif (result.relative_gap or 0) > WORTH_A_NOTE:
        yield advice(agent)
    if way and result.stuck_in is None:  # a loop is not caution
        yield "An on-policy method learns values that allow for its own exploring, so its policy can stay cautious."


def _exploring_value(model: MDP, q: Any, epsilon: float, objective: dict[str, Any]) -> float:
    return solve_model(model, policy=epsilon_greedy(q, model.mask, epsilon), **objective).start_value
