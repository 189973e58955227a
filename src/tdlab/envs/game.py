"""Games that are learned by afterstates: a value belongs to the position that a move leads to."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from tdlab.envs.base import Environment
from tdlab.envs.gym.chance import Streams
from tdlab.envs.pilot import Play
from tdlab.envs.positions import Arrays, Tuples
from tdlab.envs.simulator import require_signature
from tdlab.envs.spaces import short_repr
from tdlab.envs.variables import starts
from tdlab.errors import InputError, as_reward, count, number
from tdlab.usercode.twin import UserCode

Outcome = tuple[Any, float, bool]  # a position, the mover's reward, and whether the game is over
USUAL_MOVES, MOST_MOVES = 256, 10_000
PILOT_GAMES, PILOT_MOVES = 20, 300
_PARAMETERS = {"move": "position action", "legal": "position action", "respond": "position rng", "start": "rng"}


class AnyGame(Environment):
    """What learners need from a game."""

    continuous = True  # as with continuous states, the engine numbers positions as it meets them
    n_states, players = 0, 1
    ranges: list[range] | None  # the values that each cell takes, if they are known
    usual: dict[str, Any]  # this game's defaults for the methods' keywords
    features: Any = None
    responds = True

    def __repr__(self) -> str:
        return f"<{self.name}: a game for {self.players}>"

    __str__ = __repr__

    @property
    def size(self) -> float:
        """How many positions could be written down."""
        return math.prod(map(len, self.ranges)) if self.ranges else math.inf


class Game(AnyGame):
    """A game of your own, written as plain functions. They are compiled, as a simulator's are.

    `td.QLearning` and `td.Sarsa` learn the value of each afterstate: the position just after a move. Give either `move`
    and `actions`, or, where the number of moves varies, `moves` and `outcome`.

    Args:
        move: move(position, action) returns (position after it, the mover's reward, whether the game is over).
        legal: legal(position, action) says whether the action may be played. By default all may.
        moves: moves(position) lists the positions that one can move to.
        outcome: outcome(position) returns (the reward for moving there, whether the game is over).
        respond: respond(position, rng) is what chance or a fixed opponent does next. It returns what `move` does.
        turn: turn(position) says which of two players is to move, 0 or 1. Without it, they strictly alternate.
        start: A position, a list of equally likely ones, or a function of `rng`.
        positions: How many positions there are, or if they are tuples, how many values each cell takes. For arrays,
            one number serves all cells, and a network needs none.
        actions: How many moves there are, or a list of them. With `moves`, the most that it lists; by default 256.
        symmetry: symmetry(position) maps positions that are worth the same, such as mirror images, to one of them.
        features: features(position) returns the numbers that a network sees. By default it sees the cells.
        players: 1 or 2. With two, one's gain is the other's loss, and one learner plays both sides.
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
        move: Callable[[Any, Any], Outcome] | None = None,
        *,
        legal: Callable[[Any, Any], bool] | None = None,
        moves: Callable[[Any], Any] | None = None,
        outcome: Callable[[Any], tuple[float, bool]] | None = None,
        respond: Callable[[Any, np.random.Generator], Outcome] | None = None,
        turn: Callable[[Any], int] | None = None,
        start: Any = None,
        positions: Any = None,
        actions: int | Sequence[Any] | None = None,
        symmetry: Callable[[Any], Any] | None = None,
        features: Callable[[Any], Any] | None = None,
        players: int | None = None,
        limit: int | None = None,
        gamma: float = 1.0,
        name: str = "game",
    ) -> None:
        given = {"move": move, "legal": legal, "moves": moves, "outcome": outcome, "respond": respond, "turn": turn}
        given |= {"symmetry": symmetry, "features": features, "start": start if callable(start) else None}
        self.rules: dict[str, Any] = {rule: function for rule, function in given.items() if function is not None}
        for rule, function in self.rules.items():
            require_signature(rule, function, *_PARAMETERS.get(rule, "position").split())
        self.lists, form = moves is not None, self.rules.keys() & {"move", "legal", "moves", "outcome"}
        if form != {"moves", "outcome"} if self.lists else form - {"legal"} != {"move"} or actions is None:
            raise InputError("a game needs either move and actions=, with legal= if you like, or moves= and outcome=")
        self.name, self.gamma, self.usual = name, number("gamma", gamma, 0, 1), {}
        self.players = count("players", 1 + bool(turn) if players is None else players, 1 + bool(turn), 2)
        self.limit = None if limit is None else count("limit", limit, 1)
        if self.lists or not isinstance(actions, Sequence):
            actions = range(count("actions", USUAL_MOVES if actions is None else actions, 1, MOST_MOVES))
        self.actions, self.n_actions = actions, count("the number of actions", len(actions), 1, MOST_MOVES)
        self.responds, self.features = respond is not None, features
        self.route, self.code = "compiled on first use", UserCode(name)

        with Streams((start, None), 0).in_use():
            example = start(np.random.default_rng(0)) if callable(start) else start
        example = example[0] if isinstance(example, list) and example else example
        self.form: Any = Arrays(positions, example) if isinstance(example, np.ndarray) else Tuples(positions, start)
        self.ranges = self.form.ranges
        self.start = start if callable(start) else self._starts(start)

    def _starts(self, start: Any) -> Any:
        """[start, cell]"""
        if start is None:
            return np.array([[cell.start for cell in self.form.ranges]], float)
        return np.array([self.form.point(each) for each in starts(start, self.form.width > 1)])

    def state_index(self, observation: Any) -> Any:
        return self.form.point(observation)

    def state_label(self, state: Any) -> Any:
        return self.form.position(state)

    def action_index(self, action: Any) -> int:
        if action not in self.actions:
            raise InputError(f"{action!r} is not one of the moves of {self.name}")
        return self.actions.index(action)

    def action_at(self, column: int) -> Any:
        return self.actions[column]

    action_label = action_at  # type: ignore[assignment]

    def bounds(self) -> tuple[Any, Any]:
        """Of what a network sees."""
        if self.ranges and not self.features:
            return tuple(np.array([(cell.start, cell.stop - 1) for cell in self.ranges], float).T)
        return np.full(self.n_inputs, -np.inf), np.full(self.n_inputs, np.inf)

    @cached_property
    def n_inputs(self) -> int:
        if not self.features:
            return self.form.width
        return count("the number of features", np.size(self.features(self.opening(np.random.default_rng(0)))), 1)

    # The rules in Python.

    def opening(self, rng: np.random.Generator) -> Any:
        if callable(self.start):
            return self._call("start", self.form.checked, rng)
        return self.form.position(self.start[rng.integers(len(self.start))])

    def options(self, position: Any) -> list[Outcome | None]:
        """What each move leads to, or None where it is illegal."""
        if self.lists:
            afters = self._call("moves", self._listed, position)
            options: list[Any] = [(after, *self._call("outcome", _as_result, after)) for after in afters]
        else:
            options = [
                self._call("move", self._as_outcome, position, action)
                if "legal" not in self.rules or self._call("legal", bool, position, action)
                else None
                for action in self.actions
            ]
        if not any(options):
            cure = "; to pass, list the position with the turn changed" * self.lists
            stuck = f"position {short_repr(position)} has no legal move"
            raise InputError(f"{self.name}: {stuck}, yet the game is not over{cure}")
        return options

    def response(self, after: Any, rng: Any) -> Outcome:
        return self._call("respond", self._as_outcome, after, rng) if self.responds else (after, 0.0, False)

    def mover(self, position: Any) -> int:
        """0 if the rules do not say."""
        return self._call("turn", _as_player, position) if "turn" in self.rules else 0

    def canonical(self, position: Any) -> Any:
        return self._call("symmetry", self.form.checked, position) if "symmetry" in self.rules else position

    def described(self, position: Any) -> Any:
        """What a network sees."""
        return self._call("features", self._as_inputs, position) if self.features else self.form.point(position)

    def random_play(self) -> Play:
        rng, points, rewards = np.random.default_rng(0), list[Any](), list[list[float]]()
        with Streams((self, None), 0).in_use(), suppress(Exception):
            while len(rewards) < PILOT_GAMES and len(points) < PILOT_MOVES:
                position, over = self.opening(rng), False
                rewards.append([])
                while not over and len(rewards[-1]) < (self.limit or 4 * PILOT_MOVES):
                    legal = list(filter(None, self.options(position)))
                    position, reward, over = legal[rng.integers(len(legal))]
                    if not over:
                        points.append(self.described(self.canonical(position)))
                        position, answer, over = self.response(position, rng)
                        reward += answer
                    rewards[-1].append(reward)
        return Play(np.array(points), rewards)

    def _call(self, rule: str, check: Callable[[Any], Any], first: Any, *others: Any) -> Any:
        """A rule may change the array that it is given, so it gets a copy."""
        try:
            return check(self.rules[rule](first.copy() if isinstance(first, np.ndarray) else first, *others))
        except InputError as error:
            shown = [*map(short_repr, (first, *others))]
            shown[-1] = "rng" if rule in ("start", "respond") else shown[-1]
            raise InputError(f"{self.name}: {rule}({', '.join(shown)}): {error}") from None

    def _listed(self, found: Any) -> list[Any]:
        if not np.iterable(found):
            raise InputError(f"it must return a list of positions, not {short_repr(found)}")
        if len(afters := list(map(self.form.checked, found))) > self.n_actions:
            raise InputError(f"it lists {len(afters):,} moves; give td.Game an actions= that is at least that")
        return afters

    def _as_outcome(self, result: Any) -> Outcome:
        if not isinstance(result, tuple | list) or len(result) != 3:
            raise InputError(f"it must return (position, reward, whether the game is over), not {short_repr(result)}")
        position, reward, over = result  # once it is over, nothing reads the position
        return None if over else self.form.checked(position), as_reward(reward), bool(over)

    def _as_inputs(self, given: Any) -> Any:
        with suppress(TypeError, ValueError):
            if len(x := np.array(given, float).ravel()) == self.n_inputs and np.isfinite(x).all():
                return x
        raise InputError(f"it must return {self.n_inputs} finite numbers, not {short_repr(given)}")


def _as_result(result: Any) -> tuple[float, bool]:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise InputError(f"it must return (reward, whether the game is over), not {short_repr(result)}")
    return as_reward(result[0]), bool(result[1])


def _as_player(player: Any) -> int:
    if not isinstance(player, int | float | np.generic) or player not in (0, 1):
        raise InputError(f"it must return 0 or 1, not {short_repr(player)}")
    return int(player)
