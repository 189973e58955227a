"""Games that are learned by afterstates: a value belongs to the position that a move leads to."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tdlab.engine.worlds.requests import CANONICAL_OP, LEGAL_OP, MOVE_OP, OPS, RESPOND_OP
from tdlab.envs.base import Environment
from tdlab.envs.simulator import Simulator, require_signature
from tdlab.envs.spaces import Coding
from tdlab.errors import InputError, count, number


class AnyGame(Environment):
    """What learners need from a game. A position is numbered by reading its cells as digits, the last one lowest."""

    continuous = True  # as with continuous states, the engine numbers positions as it meets them
    n_states, players = 0, 1
    coding: Coding
    usual: dict[str, Any]  # this game's defaults for the methods' keywords

    @property
    def sizes(self) -> list[int]:
        return [len(cell) for cell in self.coding.ranges]

    def __repr__(self) -> str:
        return f"<{self.name}: a game for {self.players}, with {self.n_actions} moves>"

    __str__ = __repr__

    def state_index(self, observation: Any) -> Any:
        return np.array([self.coding.number(observation)], np.uint64).view(np.int64)

    def state_label(self, state: Any) -> Any:
        return self.coding.member(int(np.ravel(state)[0]) % 2**64)


class Game(AnyGame):
    """A game of your own, written as plain functions. They are compiled, as a simulator's are.

    `td.QLearning` and `td.Sarsa` learn the value of each afterstate: the position just after a move.

    Args:
        move: move(position, action) returns (position after it, the mover's reward, whether the game is over).
        legal: legal(position, action) says whether the action may be played. By default all may.
        respond: respond(position, rng) is what chance or a fixed opponent does next. It returns what `move` does.
        start: A position, a list of equally likely ones, or a function of `rng`.
        positions: How many positions there are, or if they are tuples, how many values each cell takes.
        actions: How many moves there are, or a list of them.
        symmetry: symmetry(position) maps positions that are worth the same, such as mirror images, to one of them.
        players: 1 or 2. Two take turns, and one's gain is the other's loss. One learner plays both sides.
        limit: A game is cut off after this many moves.
        gamma: The discount that methods use when given none.
        name: What reports call it.

    Example:
        >>> def take(stones, taken):  # whoever takes the last stone wins
        ...     left = max(stones - taken, 0)
        ...     return left, float(left == 0), left == 0
        >>> nim = td.Game(take, start=10, positions=11, actions=[1, 2, 3], players=2)
    """

    def __init__(
        self,
        move: Callable[[Any, Any], tuple[Any, float, bool]],
        *,
        legal: Callable[[Any, Any], bool] | None = None,
        respond: Callable[[Any, np.random.Generator], tuple[Any, float, bool]] | None = None,
        start: Any = None,
        positions: Any,
        actions: int | Sequence[Any],
        symmetry: Callable[[Any], Any] | None = None,
        players: int = 1,
        limit: int | None = None,
        gamma: float = 1.0,
        name: str = "game",
    ) -> None:
        self.name, self.players, self.gamma = name, count("players", players, 1, 2), number("gamma", gamma, 0, 1)
        self.limit, self.usual = None if limit is None else count("limit", limit, 1), {}
        self.actions = tuple(actions if isinstance(actions, Sequence) else range(count("actions", actions, 1, 10_000)))
        self.n_actions, self.responds, self.symmetric = len(self.actions), respond is not None, symmetry is not None
        for rule, function, parameters in [
            ("move", move, ["position", "action"]),
            ("legal", legal or _always, ["position", "action"]),
            ("respond", respond or _nothing, ["position", "rng"]),
            ("symmetry", symmetry or _itself, ["position"]),
        ]:
            require_signature(rule, function, *parameters)
        step = _as_one(move, legal or _always, respond or _nothing, symmetry or _itself, self.actions)
        self.rules = _Rules(step, start=start, states=positions, actions=OPS * self.n_actions, gamma=gamma, name=name)
        if self.rules.continuous or self.rules.n_states > 1 << 60:
            raise InputError("a game's positions must be whole numbers or tuples of them, at most 2^60 in all")
        self.rules.moves, self.coding = self.actions, self.rules.coding

    @property
    def compiled(self) -> bool:  # type: ignore[override]
        return self.rules.compiled

    @property
    def route(self) -> str:  # type: ignore[override]
        return self.rules.route

    def action_index(self, action: Any) -> int:
        if action not in self.actions:
            raise InputError(f"{action!r} is not one of the moves of {self.name}")
        return self.actions.index(action)

    def action_at(self, column: int) -> Any:
        return self.actions[column]

    action_label = action_at  # type: ignore[assignment]


class _Rules(Simulator):
    moves: tuple[Any, ...]
    has_table = False

    def place(self, state: Any, action: Any) -> str:
        column, op = divmod(action, OPS)
        calls = {MOVE_OP: f"move({state!r}, {self.moves[column]!r})", RESPOND_OP: f"respond({state!r}, rng)"}
        return f"{self.name}: {calls.get(op, f'symmetry({state!r})')}"

    def transition(self, row: int, column: int, rng: np.random.Generator) -> tuple[int, float, bool]:
        if column % OPS > CANONICAL_OP:
            raise InputError(
                f"{self.name}: position {self.state_label(row)!r} has no legal move, yet the game is not over"
            )
        return super().transition(row, column, rng)


def _as_one(move: Any, legal: Any, respond: Any, symmetry: Any, actions: tuple[Any, ...]) -> Any:
    def step(position: Any, request: int, rng: Any) -> Any:
        action, op = actions[request // OPS], request % OPS
        if op == MOVE_OP:
            return move(position, action)
        if op == LEGAL_OP:
            return position, 0.0, bool(legal(position, action))
        if op == RESPOND_OP:
            return respond(position, rng)
        return symmetry(position), 0.0 if op == CANONICAL_OP else math.nan, False

    return step


def _always(position: Any, action: Any) -> bool:
    return True


def _nothing(position: Any, rng: Any) -> Any:
    return position, 0.0, False


def _itself(position: Any) -> Any:
    return position
