"""Whether the goal can be reached, and whether a policy reaches it. Values cannot tell: a far goal rounds away."""

from typing import NamedTuple

import numpy as np

from tdlab.envs.grid import GridWorld
from tdlab.envs.mdp import MDP
from tdlab.envs.reach import reached
from tdlab.exact.problem import Array, Problem

MARK_A_GOAL = "mark a cell G, or name its letter in goals, as in goals=F. If none is meant, set goals=none"


class GoalFault(NamedTuple):
    """Why no policy reaches a goal."""

    text: str
    fatal: bool  # whether that leaves the grid without a purpose


def has_goal(model: MDP) -> bool:
    """Whether it is a grid with a goal cell."""
    return model.layout is not None and any("G" in row for row in model.layout.cells)


def goal_fault(model: MDP) -> GoalFault | None:
    """What to say of a grid whose goal is walled off or missing. One with jumps, or with goals=none, needs none."""
    if model.layout and has_goal(model):
        if _arriving(model)[model.reachable].any():
            return None
        goal = model.state_label("".join(model.layout.cells).index("G"))
        return GoalFault(f"the grid's goal is walled off: no path leads to {goal} from {_start(model)}", True)
    if model.layout is None or any("J" in row for row in model.layout.cells):
        return None
    if isinstance(model, GridWorld) and model.goals_given:
        return None
    aimless = model.aimless if isinstance(model, GridWorld) else np.ptp(model.reward) == 0
    return GoalFault(f"the grid has no goal to reach from {_start(model)}; {MARK_A_GOAL}", bool(aimless))


def _start(model: MDP) -> str:
    first, *others = np.flatnonzero(model.start).tolist()
    return "any start" if others else f"the start at {model.state_label(first)}"


def goal_pairs(model: MDP) -> Array:
    """(states, actions) the pairs that can earn the largest prize, or failing any prize, end most cheaply."""
    eligible = model.reward > 0
    if not eligible.any():
        eligible = model.terminated if model.terminated.any() else ~eligible
    outcomes = np.flatnonzero(eligible & (model.reward == model.reward.max(where=eligible, initial=-np.inf)))
    goals = np.zeros(model.mask.shape, bool)
    goals.flat[np.searchsorted(model.first, outcomes, side="right") - 1] = True
    return goals


def can_arrive(model: MDP, problem: Problem, pairs: Array) -> Array:
    """(states,) from where these (states, actions) can lead to a goal, or in a model with no goal cells to the end."""
    return reached(problem.chain(pairs).moves.T, (_arriving(model) & pairs).max(axis=1))


def _arriving(model: MDP) -> Array:
    """(states, actions) the pairs that can arrive in one step."""
    outcomes = np.flatnonzero(model.terminated)
    if model.layout and has_goal(model):
        cells = np.frombuffer("".join(model.layout.cells).encode(), "S1")
        outcomes = outcomes[cells[model.next_state[outcomes]] == b"G"]
    pairs = np.zeros(model.mask.shape, bool)
    pairs.flat[np.searchsorted(model.first, outcomes, side="right") - 1] = True
    return pairs
