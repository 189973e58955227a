"""Best play in a small game, by searching all of it."""

from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array, kron

from tdlab.envs.enumeration.exploring import TooLarge, explore
from tdlab.envs.enumeration.generator import Continuous, ScriptedGenerator
from tdlab.envs.enumeration.script import CHANCE, KNOWN, WORDS, Abandoned, script_at, script_in
from tdlab.envs.game import Game
from tdlab.envs.positions import Tuples
from tdlab.envs.reach import reached
from tdlab.envs.simulator import Simulator
from tdlab.envs.stepping import twin_of
from tdlab.errors import LARGEST_VALUE, InputError, NoFiniteAnswer
from tdlab.usercode.reading import Reading

MOST_POSITIONS = 1_000_000
MOST_UNDECLARED = 30_000  # where over ten times MOST_POSITIONS could be written down, so that it gives up quickly
MOST_PATHS, MOST_SWEEPS = 10_000, 20_000
WORTH_COMPILING = 100_000  # positions that could be written down
ILLEGAL = -LARGEST_VALUE  # a reward that marks such a move
TOLERANCE = 1e-11


class Unsearchable(InputError):
    """The game is too large, or its chance has no list of outcomes."""


class Tree(NamedTuple):
    """Every position that can be reached, and every legal move."""

    positions: list[Any]  # in a game where players alternate, each comes once for each player who can face it
    players: Any  # [position]: 0 for whoever moved first
    start: Any  # [position]: probabilities
    origins: Any  # [move]: its position
    actions: Any  # [move]: its place among the position's options
    rewards: Any  # [move]: to the mover, on average
    onward: Any  # [move, position]: probabilities

    def value(self, gamma: float, policy: Any = None, player: int | None = None) -> float:
        """To whoever moves first, under best play. If given, `player` must take each position's action in `policy`."""
        free = self.players[self.origins] != player
        kept = np.flatnonzero(free if player is None else free | (self.actions == policy[self.origins]))
        sign, origins, rewards = 1.0 - 2 * self.players, self.origins[kept], self.rewards[kept]
        onward, v = diags_array(gamma * sign[origins], format="csr") @ self.onward[kept], np.zeros(len(sign))
        for _ in range(MOST_SWEEPS):
            best = np.full(len(v), -np.inf)
            np.maximum.at(best, origins, rewards + onward @ v)
            v, before = sign * best, v
            if abs(v - before).max() <= TOLERANCE * abs(v).max():
                return float(self.start @ v)
        raise NoFiniteAnswer("no finite value, as the game can go on earning for ever; give it a gamma below 1")


class _Moves(NamedTuple):
    """A tree whose positions come once each, whoever faces them."""

    positions: list[Any]
    start: Any
    origins: Any
    actions: Any
    rewards: Any
    onward: Any


def search(game: Game) -> Tree:
    if Reading(game.rules).draws_globally:
        raise Unsearchable("it draws from a global generator")
    moves = _compiled(game) or _in_python(game)
    size, says_turn = len(moves.positions), "turn" in game.rules
    # Two copies: for each of the rules' players having moved first, or else for each player who is to move.
    movers = np.array(list(map(game.mover, moves.positions)))
    players, start = np.r_[movers, 1 - movers], np.r_[moves.start * (1 - movers), moves.start * movers]
    onward = kron(np.eye(2)[:: -1 if game.players == 2 and not says_turn else 1], moves.onward, "csr")
    origins, each = np.r_[moves.origins, size + moves.origins], np.arange(onward.shape[0])
    met = reached(csr_array((np.ones(len(each)), (origins, each)), shape=onward.shape[::-1]) @ onward, start)
    kept = np.flatnonzero(met[origins])
    listed = kept % len(moves.origins)
    facts = (met.cumsum() - 1)[origins[kept]], moves.actions[listed], moves.rewards[listed], onward[kept][:, met]
    return Tree(list(compress(2 * moves.positions, met)), players[met], start[met], *facts)


def _in_python(game: Game) -> _Moves:
    most = MOST_POSITIONS if game.size <= 10 * MOST_POSITIONS else MOST_UNDECLARED
    rng, numbers, found = ScriptedGenerator(script_in(np.zeros(WORDS))), dict[Any, int](), list[Any]()

    def number_of(position: Any) -> int:
        number = numbers.setdefault(game.form.key(position), len(found))
        if number == len(found):
            found.append(position)
            if number == most:
                raise Unsearchable(f"it has over {most:,} positions")
        return number

    starts = [(number_of(each), p) for p, each in _paths(rng, game.opening)]
    listed, onward = list[tuple[int, int, float]](), list[tuple[float, int, int]]()
    for origin, position in enumerate(found):
        for action, option in enumerate(game.options(position)):
            if option:
                after, reward, over = option
                for p, (then, answer, ends) in [] if over else _paths(rng, game.response, after):
                    reward += p * answer
                    if not ends:
                        onward.append((p, len(listed), number_of(then)))
                listed.append((origin, action, reward))
    chances, moves, places = np.reshape(onward, (-1, 3)).T
    matrix = csr_array((chances, (moves.astype(int), places.astype(int))), shape=(len(listed), len(found)))
    start = np.bincount([number for number, _ in starts], [p for _, p in starts], minlength=len(found))
    origins, actions, rewards = np.array(listed).T
    return _Moves(found, start, origins.astype(int), actions.astype(int), rewards, matrix)


def _compiled(game: Game) -> _Moves | None:
    """By the search for a simulator's model. None if that would not pay, or fails; Python's search then says why."""
    if game.lists or not isinstance(game.form, Tuples) or not WORTH_COMPILING <= game.size <= 10 * MOST_POSITIONS:
        return None
    try:
        if not twin_of(env := _as_simulator(game), script_at):
            return None
        rows, outcomes, *_ = explore(env, sampled=False)
    except TooLarge as error:
        raise Unsearchable(error) from None
    except Exception:
        return None
    number = np.zeros(int(game.size), np.int32)
    number[rows] = np.arange(len(rows))
    is_start = outcomes["pair"] < 0
    starts, outcomes = outcomes[is_start], outcomes[~is_start & (outcomes["reward"] > ILLEGAL)]
    pairs, move = np.unique(outcomes["pair"], return_inverse=True)
    origins, actions = np.divmod(pairs, game.n_actions)
    if len(np.unique(origins)) < len(rows):  # a position has no legal move
        return None
    chances, going = outcomes["probability"], ~outcomes["ends"]
    onward = csr_array((chances[going], (move[going], number[outcomes["row"][going]])), shape=(len(pairs), len(rows)))
    start = np.bincount(number[starts["row"]], starts["probability"], len(rows))
    rewards = np.bincount(move, chances * outcomes["reward"])
    return _Moves(list(map(env.state_label, rows.tolist())), start, origins, actions, rewards, onward)


def _as_simulator(game: Game) -> Simulator:
    """Its step is a move with the response to it."""
    move, decode, encode = game.rules["move"], game.form.states.decode, game.form.states.encode
    legal = game.rules.get("legal", lambda position, action: True)
    respond = game.rules.get("respond", lambda position, rng: (position, 0.0, False))

    def step(position: Any, action: Any, rng: Any) -> tuple[Any, float, bool]:
        if not legal(position, action):
            return position, ILLEGAL, True
        after, reward, over = move(position, action)
        if over:
            return position, float(reward), True
        then, answer, ends = respond(decode(encode(after)), rng)
        return position if ends else decode(encode(then)), float(reward + answer), bool(ends)

    start = game.start if callable(game.start) else list(map(game.form.position, game.start))
    env = Simulator(step, start=start, states=game.form.states, actions=game.actions, name=game.name)
    env.n_states = 0  # they are to be found, so the search gives up past a million
    return env


def _paths(rng: ScriptedGenerator, function: Any, *arguments: Any) -> list[tuple[float, Any]]:
    """Each result of function(*arguments, rng), after its probability."""
    script, results = rng.script, list[tuple[float, Any]]()
    script.at[KNOWN] = 0
    while len(results) < MOST_PATHS:
        script.rewind()
        try:
            result = function(*arguments, rng)
        except Continuous as reason:
            raise Unsearchable(reason) from None
        except Abandoned:
            break
        results.append((script.odds[CHANCE], result))
        if not script.advance():
            return results
    raise Unsearchable("its draws have too many paths to follow")
