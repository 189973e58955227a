"""Repeated and Markov games, given by their payoffs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tdlab.envs.mdp import MDP, Outcomes
from tdlab.errors import LARGEST_VALUE, InputError, count, number, require_room
from tdlab.jit import Array


class RepeatedGame:
    """Players act at once, round after round, and remember the last `memory` rounds.

    Args:
        payoffs: (actions of player 0, actions of player 1, ..., players). A Markov game has its situations first.
        memory: How many past rounds make up a player's state.
        transitions: For a Markov game, (situations, actions of each player ..., situations) probabilities.
        levels: What each action stands for, such as a price or a name. The same for all players.
        gamma: The discount of players that are given none.
        name: For titles and messages.

    Example:
        >>> game = td.RepeatedGame([[(3, 3), (0, 5)], [(5, 0), (1, 1)]], levels=["cooperate", "defect"])
    """

    def __init__(
        self,
        payoffs: Any,
        *,
        memory: int = 1,
        transitions: Any = None,
        levels: Sequence[Any] | None = None,
        gamma: float = 0.95,
        name: str = "repeated game",
    ) -> None:
        try:
            table = np.array(payoffs if transitions is not None else [payoffs], float)
        except TypeError, ValueError:
            raise InputError("payoffs must be an array of numbers") from None
        if table.ndim < 4 or table.shape[-1] != table.ndim - 2 or not table.size:
            raise InputError(
                f"payoffs need an axis for each player's actions and one for the players, not {np.shape(payoffs)}"
            )
        if not (abs(table) < LARGEST_VALUE).all():
            raise InputError("payoffs must be finite")
        self.name, self.gamma, self.memory = name, number("gamma", gamma, 0, 1), count("memory", memory, high=64)
        self.actions, self.players, self.levels = table.shape[1:-1], table.shape[-1], levels
        if levels is not None and set(self.actions) != {len(levels)}:
            raise InputError(f"levels has {len(levels)} entries, but the players have {self.actions} actions")
        self.situations, self.joints = len(table), math.prod(self.actions)
        self.histories = self.joints**self.memory
        self.n_states = self.situations * self.histories
        require_room(
            f"a memory of {memory} rounds, with {self.n_states:,} states,", 64 * self.n_states * sum(self.actions)
        )
        self.payoffs = table.reshape(self.situations, self.joints, self.players)
        self.world = None if transitions is None else self._world(np.asarray(transitions, float))

    def __repr__(self) -> str:
        return f"<{self.name}: {self.players} players with {self.actions} actions, memory {self.memory}>"

    def _world(self, transitions: Array) -> MDP:
        if transitions.shape != (expected := (self.situations, *self.actions, self.situations)):
            raise InputError(f"transitions must be shaped {expected}, not {transitions.shape}")
        odds = transitions.reshape(self.situations, self.joints, self.situations)
        situation, joint, after = np.indices(odds.shape).reshape(3, -1)
        if not odds.any(axis=2).all():
            raise InputError("transitions must give every situation and joint action probabilities that sum to 1")
        outcomes = Outcomes(situation, joint, odds.ravel(), after, 0 * after, 0 * after)
        return MDP(outcomes, states=self.situations, actions=self.joints, start=np.arange(self.situations) == 0)

    def kept(self, states: Any) -> Any:
        """The history of each state, less its oldest round, and shifted to make room for a new one."""
        return states % self.histories * self.joints % self.histories

    def after(self, states: Any, joint: Any) -> Any:
        """The history that follows each state after a joint action."""
        return (self.kept(states) + joint) % self.histories

    def against(self, policies: Array, player: int, starts: Array) -> MDP:
        """What one player faces when the others keep to [run, player, state] policies: a copy of it for each run."""
        runs, size, own = len(policies), self.n_states, self.actions[player]
        run, state, action = np.indices((runs, size, own)).reshape(3, -1)
        moves = [action if other == player else policies[run, other, state] for other in range(self.players)]
        joint, situation = np.ravel_multi_index(moves, self.actions), state // self.histories
        each = np.arange(len(run))
        odds, next_situation = np.ones(len(run)), np.zeros(len(run), np.int32)
        if self.world:
            first = self.world.first[situation * self.joints + joint]
            lengths = self.world.first[situation * self.joints + joint + 1] - first
            each = np.repeat(np.arange(len(run)), lengths)
            outcome = np.arange(len(each)) + (first - (lengths.cumsum() - lengths))[each]
            odds, next_situation = self.world.probability[outcome], self.world.next_state[outcome]
        next_state = (run * size + self.after(state, joint))[each] + next_situation * self.histories
        reward = self.payoffs[situation, joint, player][each]
        outcomes = Outcomes((run * size + state)[each], action[each], odds, next_state, reward, np.zeros(len(odds)))
        start = np.bincount(np.arange(runs) * size + starts, minlength=runs * size) / runs
        return MDP(outcomes, states=runs * size, actions=own, start=start)
