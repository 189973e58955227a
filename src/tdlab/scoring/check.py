"""How far from optimal an agent, a table or a policy is."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tdlab.agents.agent import Agent
from tdlab.envs.loaders.table_files import read_table
from tdlab.envs.make import make
from tdlab.envs.mdp import MDP
from tdlab.errors import InputError
from tdlab.exact.policies import epsilon_greedy
from tdlab.exact.score import ACCURACY, Check, score, score_prediction
from tdlab.exact.solve import Solution, solve_model
from tdlab.exact.ties import greedy_policy
from tdlab.runtime.tracking import aim
from tdlab.scoring.estimates import Estimate, estimate

WORTH_A_NOTE = 0.01  # relative gap
WORTH_COMPARING = 20_000  # states; on more, two further exact solutions cost too much for a remark


def check(learned: Any, env: Any = None, gamma: float | None = None, *, quiet: bool = False) -> Check | Estimate:
    """Compare an agent with the exact answer, and print a verdict.

    Where there is no model, the verdict comes from simulation. With `env`, `learned` may also be a (states, actions)
    table of values or a (states,) policy from elsewhere, or a file that holds one.
    """
    if isinstance(learned, Agent):
        if env is not None or gamma is not None:
            raise InputError("an agent is checked on its own environment and gamma; for others, pass agent.q")
        result: Check | Estimate = (
            _check_agent(learned) if learned.env.model else estimate(learned, _nothing_learned(learned))
        )
    elif env is None:
        raise InputError("to check a table or a policy, give its environment too: check(table, env)")
    else:
        model = _model_of(make(env))
        result = _check_table(
            read_table(learned, model) if isinstance(learned, str | os.PathLike) else learned, model, gamma
        )
    if not quiet:
        print(result)
    return result


def _model_of(env: Any) -> MDP:
    if env.model is None:
        raise InputError(f"{env.name} has no known model to check against")
    return env.model


def _check_table(learned: Any, model: MDP, gamma: float | None) -> Check:
    try:
        table = np.asarray(learned, float)
    except (TypeError, ValueError):
        raise InputError(f"check takes an agent or an array of numbers, not this {type(learned).__name__}") from None
    if table.shape == (model.n_states,):
        return score(model, policy=table, gamma=gamma, subject="The policy")
    if table.shape != model.mask.shape:
        raise InputError(
            f"{model.name} needs a table shaped {model.mask.shape} or a policy shaped ({model.n_states},), "
            f"not {table.shape}"
        )
    for state, action in np.argwhere(model.mask & model.reachable[:, None] & ~(table < np.inf)):
        raise InputError(f"the table holds {table[state, action]} for state {state}, action {action}")
    q = np.where(model.mask, np.nan_to_num(table), -np.inf)
    q[~model.mask.any(axis=1)] = 0
    policy = greedy_policy(q, model, model.gamma if gamma is None else gamma)
    result = score(model, policy=policy, values=q.max(axis=1), gamma=gamma)
    if not table[model.mask].any():
        note = "The table is all zeros, so nothing was learned: see that a reward is ever reached, and explore more."
        return replace(result, notes=(note,))
    return result


def _check_agent(agent: Agent) -> Check:
    model, settings = _model_of(agent.env), agent.settings
    objective: dict[str, Any] = {"gamma": agent.gamma, "average_reward": bool(settings.average_reward)}
    if settings.given_policy is not None:
        policy = agent.predicted_policy
        values = (policy * np.where(policy > 0, agent.q, 0)).sum(axis=1)
        result = score_prediction(model, policy=policy, values=values, **objective)
        return replace(result, notes=tuple(_nothing_learned(agent)))
    optimal = solve_model(model, **objective)
    result = score(model, policy=agent.policy, values=agent.v, optimal=optimal, exploring=aim(settings), **objective)
    notes = list(_nothing_learned(agent))
    if not notes and (result.relative_gap or 0) > ACCURACY:
        notes += _why_short(agent, result, optimal, objective)
    return replace(result, notes=tuple(notes))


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


def _why_short(agent: Agent, result: Check, optimal: Solution, objective: dict[str, Any]) -> Iterator[str]:
    way, model = aim(agent.settings), _model_of(agent.env)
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
        constant = isinstance(agent.settings.alpha, float)
        yield "To come closer, learn for longer" + (", or leave alpha unset so that it decays." if constant else ".")
    if way:
        yield "An on-policy method learns values that allow for its own exploring, so its policy can stay cautious."


def _exploring_value(model: MDP, q: Any, epsilon: float, objective: dict[str, Any]) -> float:
    return solve_model(model, policy=epsilon_greedy(q, model.mask, epsilon), **objective).start_value
