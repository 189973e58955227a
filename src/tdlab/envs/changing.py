"""A world that is replaced by another after so many steps."""

from bisect import bisect_left
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdlab.envs.mdp import MDP, Outcomes
from tdlab.errors import InputError, count

_SHARED = ("state_labels", "action_labels", "speaks_labels")


class Changing(MDP):
    """A world that changes while an agent learns, even in the middle of an episode.

    An agent is judged against the world in force, which is `at(agent.steps)`. `td.solve` takes the last one.

    Args:
        worlds: For each number of steps, from 0, the grid or model that then takes over. All have the same states and
            actions. An agent that finds itself in a new wall moves as it did before, until it is out.
        settings: `name`, `gamma` and `limit`. By default they are the first world's.

    Example:
        >>> env = td.Changing({0: td.make("cliff"), 5000: td.make("cliff", slip=0.1)})
        >>> gap = td.check(td.QLearning(env, alpha=0.5, epsilon=0.1, seed=0).learn(4000)).gap
    """

    def __init__(self, worlds: Mapping[int, MDP], **settings: Any) -> None:
        if not isinstance(worlds, Mapping) or len(worlds) < 2 or 0 not in worlds:
            raise InputError("Changing takes two or more worlds by the step they begin at, as in {0: one, 1000: other}")
        times = sorted(count("the step of a change", time) for time in worlds)
        given = [worlds[time] for time in times]
        _require_alike(given)
        for name in settings.keys() - {"name", "gamma", "limit"}:
            raise InputError(f"Changing takes name, gamma and limit, not {name}; give that to each world")
        shared = {name: getattr(given[0], name) for name in ("name", "gamma", "limit", *_SHARED)} | settings
        filled = [_filled(given, place) | shared for place in range(len(given))]
        super().__init__(**filled[-1])
        self.changes, self._worlds = tuple(times[1:]), [MDP(**each) for each in filled]
        self.variables, self.per_step = given[0].variables, given[0].per_step
        for world in self._worlds:
            world.variables, world.per_step = self.variables, self.per_step

    @property
    def worlds(self) -> list[MDP]:
        """Each world, in order."""
        return self._worlds

    def at(self, steps: int) -> MDP:
        """The world in force after so many steps, which is that of the latest one.

        Args:
            steps: How many have been taken.

        Example:
            >>> td.solve(td.make("blocking-maze").at(500), gamma=0.5).start_value == 0.5**9
            True
        """
        return self._worlds[bisect_left(self.changes, steps)]

    def with_limit(self, limit: int | None) -> MDP:
        """A separate environment, whose episodes are cut off after `limit` steps."""
        return Changing(dict(zip([0, *self.changes], self._worlds, strict=True)), limit=limit)

    def find_model(self, effort: float = 1.0, progress: bool | None = None, sampled: bool = True) -> MDP:
        return self._worlds[-1]

    @cached_property
    def reachable(self) -> NDArray[np.bool_]:
        """(states,) true for each state that can be reached in any of the worlds."""
        return np.any([world.reachable for world in self._worlds], axis=0)

    @cached_property
    def continuing(self) -> bool:  # type: ignore[override]
        """Whether no episode can ever end."""
        return self.limit is None and all(world.continuing for world in self._worlds)


def _require_alike(worlds: list[MDP]) -> None:
    for world in worlds:
        if not isinstance(world, MDP) or world.changes:
            raise InputError(f"each world must be one grid or model, as td.make or as_model gives, not {world!r:.60}")
    first = worlds[0]
    for world in worlds[1:]:
        if _outline(world) != _outline(first):
            raise InputError(f"the worlds must have the same states and actions, and {world} differs from {first}")
    masks = np.array([world.mask for world in worlds])
    for _, state in np.argwhere(masks.any(axis=2) & (masks != masks.any(axis=0)).any(axis=2)):
        raise InputError(f"the legal actions in state {first.state_label(state)} must be the same in every world")


def _outline(world: MDP) -> list[Any]:
    labels = [None if each is None else list(each) for each in (world.state_labels, world.action_labels)]
    return [world.mask.shape, world.layout and world.layout.shape, *labels]


def _filled(worlds: list[MDP], place: int) -> dict[str, Any]:
    """One world's arguments for `MDP`. A state with no actions there has those of the nearest world, earlier first."""
    own, lacking, borrowed = worlds[place], np.ones(worlds[0].n_states, bool), []
    for world in [*worlds[place::-1], *worlds[place + 1 :]]:
        state, action = np.divmod(world.pair, world.n_actions)
        columns = state, action, world.probability, world.next_state, world.reward, world.terminated
        borrowed.append([column[lacking[state]] for column in columns])
        lacking &= ~world.mask.any(axis=1)
    outcomes = Outcomes(*map(np.concatenate, zip(*borrowed, strict=True)))
    facts = {name: getattr(own, name) for name in ("start", "reward_noise", "layout")}
    return {"outcomes": outcomes, "states": own.n_states, "actions": own.n_actions} | facts
