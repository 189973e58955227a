"""Independent learners in a repeated or Markov game."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import joblib
import numpy as np

from tdlab.agents.lookup import method_class
from tdlab.engine import multiagent
from tdlab.envs.base import Environment
from tdlab.errors import InputError, count, require_room
from tdlab.games.contest import Contest
from tdlab.games.repeated import RepeatedGame
from tdlab.io.pacing import Pace
from tdlab.jit import Array, Part, bind
from tdlab.methods.method import Settings
from tdlab.methods.settling import settle
from tdlab.runtime.batch import Batch
from tdlab.runtime.worlds import world_of


class View(Environment):
    """The game as one player's table sees it."""

    continuing, route = True, "compiled"

    def __init__(self, game: RepeatedGame, player: int) -> None:
        self.name, self.gamma = game.name, game.gamma
        self.n_states, self.n_actions = game.n_states, game.actions[player]


def compete(
    game: RepeatedGame,
    players: list[dict[str, Any]] | None = None,
    *,
    seeds: int = 100,
    steps: int = 100_000_000,
    stable_for: int = 100_000,
    jobs: int | None = None,
    progress: bool | None = None,
    **shared: Any,
) -> Contest:
    """Let independent learners play a repeated game until their greedy policies stop changing.

    Args:
        game: A `td.RepeatedGame`.
        players: A dict for each, with its `method` (Q-learning by default) and that method's keywords.
        seeds: How many separate runs to make.
        steps: The most periods that a run may last.
        stable_for: A run stops once no greedy policy has changed for this many periods.
        jobs: How many cores to use; by default all.
        progress: Whether to show a progress bar. By default a long contest does, in a terminal or notebook.
        shared: Keywords for all players, such as `alpha=0.1`.

    Example:
        >>> contest = td.compete(td.games.markets.prisoners_dilemma(), seeds=2, steps=1000)
        >>> print(contest.runs)
    """
    if not isinstance(game, RepeatedGame):
        raise InputError(f"compete takes a td.RepeatedGame, not {type(game).__name__}")
    players = [{}] * game.players if players is None else players
    if len(players) != game.players or not all(isinstance(player, dict) for player in players):
        raise InputError(f"players must be a list of {game.players} dicts of keywords")
    views, settings = [View(game, player) for player in range(game.players)], []
    for view, player in zip(views, players, strict=True):
        keywords = {"method": "q-learning"} | shared | player
        settings.append(settle(method_class(keywords.pop("method")).declaration, view, keywords))
        if settings[-1].predicts or settings[-1].features:
            raise InputError("players learn tables of action values, so they cannot use td or features")
    seeds, steps, stable_for = count("seeds", seeds, 1), count("steps", steps, 1), count("stable_for", stable_for, 1)
    require_room(f"keeping the policies of {seeds:,} runs", 8 * seeds * game.players * game.n_states)

    stop, results = threading.Event(), []
    pool = ThreadPoolExecutor(joblib.cpu_count() if jobs is None else count("jobs", jobs, 1, 4096))
    try:
        with Pace(0, seeds, "runs", progress) as pace:
            for result in pool.map(
                lambda seed: _play(game, views, settings, seed, steps, stable_for, stop), range(seeds)
            ):
                results.append(result)
                pace.lap(0, len(results))
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
    plays, policies = map(np.array, zip(*results, strict=True))
    return Contest(game, [chosen.discount for chosen in settings], plays, policies, stable_for)


def _play(
    game: RepeatedGame, views: list[View], settings: list[Settings], seed: int, steps: int, stable_for: int, stop: Any
) -> tuple[Any, Array]:
    """One run: its final record, and its (players, states) greedy actions."""
    batches = [Batch(views[i], settings[i], [seed * game.players + i], rows=1) for i in range(game.players)]
    players: Part = multiagent.Nobody()  # a linked list
    for player, batch in reversed(list(enumerate(batches))):
        payoffs, policy = game.payoffs[..., player].copy(), batch.values(0).argmax(axis=1)
        players = multiagent.Player(batch.learner, batch.runs, game.actions[player], payoffs, policy, players)
    states, plays = np.zeros(game.n_states, multiagent.STATE), np.zeros(1, multiagent.PLAY)
    states["situation"] = np.arange(game.n_states) // game.histories
    states["kept"] = game.kept(np.arange(game.n_states))
    plays["state"] = np.random.default_rng(seed).integers(game.histories)
    world = world_of(game.world) if game.world else multiagent.Unchanging()
    advance = bind(multiagent.compete, players, world, states, game.joints, game.histories, plays)
    pace, before = Pace(0, 0, "", False), -1
    while before < (before := int(plays["periods"][0])) and not stop.is_set():  # until a call plays no more periods
        advance(min(pace.steps, steps - before), stable_for)
        for batch in batches:
            batch.raise_errors()
        pace.lap(int(plays["periods"][0]) - before, 0)
    return plays[0], np.array([batch.values(0).argmax(axis=1) for batch in batches], np.int32)
