"""Best play in a small game, by searching all of it."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tdlab.envs.enumeration.generator import Continuous, ScriptedGenerator
from tdlab.envs.enumeration.script import CHANCE, KNOWN, WORDS, Abandoned, script_in
from tdlab.envs.game import Game
from tdlab.errors import InputError, NoFiniteAnswer
from tdlab.usercode.reading import Reading

MOST_POSITIONS = 1_000_000
MOST_UNDECLARED = 30_000  # where over ten times MOST_POSITIONS could be written down, so that it gives up quickly
MOST_PATHS, MOST_SWEEPS = 10_000, 20_000
TOLERANCE = 1e-11


class Unsearchable(InputError):
    """The game is too large, or its chance has no list of outcomes."""


class Tree(NamedTuple):
    """Every position that can be reached, and every legal move. Moves are in order of position."""

    positions: list[Any]  # in a game where players alternate, each comes once for each player who can face it
    players: Any  # [position]: 0 for whoever moved first
    start: Any  # [position]: probabilities
    firsts: Any  # [position]: its first move
    actions: Any  # [move]: its place among the position's options
    rewards: Any  # [move]: to the mover, on average
    onward: Any  # [move, position]: probabilities

    def value(self, gamma: float, policy: Any = None, player: int | None = None) -> float:
        """To whoever moves first, under best play. If given, `player` must take each position's action in `policy`."""
        sizes, sign = np.diff(self.firsts, append=len(self.actions)), 1.0 - 2 * self.players
        signs, rewards = np.repeat(sign, sizes), self.rewards
        if player is not None:
            barred = np.repeat(self.players == player, sizes) & (self.actions != np.repeat(policy, sizes))
            rewards = np.where(barred, -np.inf, rewards)
        v = np.zeros(len(sizes))
        for _ in range(MOST_SWEEPS):
            v, before = sign * np.maximum.reduceat(rewards + gamma * signs * (self.onward @ v), self.firsts), v
            if abs(v - before).max() <= TOLERANCE * abs(v).max():
                return float(self.start @ v)
        raise NoFiniteAnswer("no finite value, as the game can go on earning for ever; give it a gamma below 1")


def search(game: Game) -> Tree:
    if Reading(game.rules).draws_globally:
        raise Unsearchable("it draws from a global generator")
    most = MOST_POSITIONS if game.size <= 10 * MOST_POSITIONS else MOST_UNDECLARED
    rng, numbers, found = ScriptedGenerator(script_in(np.zeros(WORDS))), dict[Any, int](), list[tuple[Any, int, int]]()
    says_turn, alternates = "turn" in game.rules, game.players == 2

    def number_of(position: Any, player: int, first: int) -> int:
        """`first` is the rules' name for whoever moved first."""
        player = game.mover(position) ^ first if says_turn else player
        number = numbers.setdefault((game.form.key(position), player), len(found))
        if number == len(found):
            found.append((position, player, first))
            if number == most:
                raise Unsearchable(f"it has over {most:,} positions")
        return number

    starts = [(number_of(each, 0, game.mover(each)), p) for p, each in _paths(rng, game.opening)]
    firsts, actions, rewards, onward = list[int](), list[int](), list[float](), list[tuple[float, int, int]]()
    for position, player, first in found:
        firsts.append(len(actions))
        for action, option in enumerate(game.options(position)):
            if option:
                after, reward, over = option
                for p, (reached, answer, ends) in [] if over else _paths(rng, game.response, after):
                    reward += p * answer
                    if not ends:
                        onward.append((p, len(actions), number_of(reached, player ^ alternates, first)))
                actions.append(action)
                rewards.append(reward)
    chances, moves, places = np.reshape(onward, (-1, 3)).T
    matrix = csr_array((chances, (moves.astype(int), places.astype(int))), shape=(len(actions), len(found)))
    start = np.bincount([number for number, _ in starts], [p for _, p in starts], minlength=len(found))
    positions, players, _ = zip(*found, strict=True)
    listed = np.array(firsts), np.array(actions), np.array(rewards)
    return Tree(list(positions), np.array(players), start, *listed, matrix)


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
