"""One pass through a log, in order, as an agent would have met it."""

from typing import Any

import numpy as np

from tdlab.agents.agent import Agent
from tdlab.agents.builtin import BY_NAME
from tdlab.envs.mdp import MDP
from tdlab.errors import InputError
from tdlab.logs.estimators import Estimator
from tdlab.logs.log import UNKNOWN, Array, Log
from tdlab.methods.choices import VisitDecay


def online_pass(log: Log, model: MDP, method: Estimator, seed: int, settings: dict[str, Any]) -> tuple[Agent, Array]:
    """The agent, and each step's TD error: NaN where the log does not say enough to update."""
    if log.weight is not None:
        raise InputError("an online pass takes each row as one step, so it cannot use a column of counts")
    # The actions come from the log, so there is no exploring to be careful of. A policy asks for prediction.
    usual: dict[str, Any] = {"policy": "random"} if method.averages_returns else {"alpha": VisitDecay(scale=100)}
    usual["q0"] = 0.0
    agent = BY_NAME[method.name](model, seed=seed, **usual | settings)
    if agent.batch.is_worth_compiling(len(log)):
        agent.batch.update.hurry()

    usable = log.terminated | np.append(model.mask.any(axis=1), False)[log.next_state]
    truncated = (log.last | ~np.roll(usable, -1)) & ~log.terminated
    next_action = np.where(model.mask[log.next_state, log.next_action] & ~log.terminated, log.next_action, UNKNOWN)
    states, actions = _lookup(log.state_labels), _lookup(log.action_labels)
    next_state = np.where(log.next_state == UNKNOWN, log.state, log.next_state)
    columns = states[log.state], actions[log.action], log.reward, states[next_state], log.terminated, truncated
    errors = np.full(len(log), np.nan)
    arguments = (column[usable].tolist() for column in (*columns, actions[next_action]))
    errors[usable] = np.fromiter(map(agent.update, *arguments, strict=False), float)
    return agent, errors


def _lookup(labels: list[Any]) -> Any:
    """UNKNOWN finds None."""
    return np.fromiter([*labels, None], object)
