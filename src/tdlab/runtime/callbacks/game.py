"""The Python side of a user's game."""

from typing import Any

import numpy as np

from tdlab.engine.worlds import requests
from tdlab.engine.worlds.board import Rules
from tdlab.engine.worlds.requests import DESCRIBE, FIELDS, OPEN, RESPOND
from tdlab.envs.game import Game
from tdlab.errors import LARGEST_VALUE
from tdlab.jit import Array
from tdlab.jit.user.entries import entry_for
from tdlab.runtime.callbacks.base import Caller, tell_route
from tdlab.usercode.callbacks import Callbacks
from tdlab.usercode.twin import FAILED, Twin, floats_at, open_generator


class GameCaller(Caller):
    def __init__(self, game: Game, callbacks: Callbacks) -> None:
        super().__init__(callbacks)
        self.game, self.twin, (self.rng, self.words) = game, refresh(game), open_generator()
        plain = callbacks.expose(self.callback(None))
        self.part = Rules(plain, plain, self.words)
        if self.twin:
            checked = callbacks.expose(self.callback(self.twin))
            self.plain_part, self.part = self.part, Rules(self.twin.address, checked, self.words)

    def is_stale(self) -> bool:
        return refresh(self.game) is not self.twin

    def callback(self, twin: Twin | None) -> Any:
        game, width = self.game, self.game.form.width

        def callback(request: int, cells: int, generator: int, into: int) -> int:
            def compiled() -> Any:
                assert twin
                n, self.words[:] = twin.function.ctypes(request, cells, generator, into), seed
                if n < 0:
                    return n
                length = record_length(game, request) if request > RESPOND else 2 + width * (not floats_at(into, 2)[1])
                return n, length, floats_at(into, n * length).copy()

            def in_python() -> Any:
                rows = np.array(self.answer(request, position))
                return *rows.shape, rows.ravel()

            try:
                if self.errors:
                    return FAILED
                seed, position = (
                    self.words.copy(),
                    None if request == OPEN else game.state_label(floats_at(cells, width)),
                )
                n, _, answer = (
                    twin.repeat(compiled, in_python, lambda: f"{game.name} at {position}") if twin else in_python()
                )
                floats_at(into, len(answer))[:] = answer
                return n
            except BaseException as error:
                self.errors.append(error)
                return FAILED

        return callback

    def answer(self, request: int, position: Any) -> list[Any]:
        game = self.game
        if request <= RESPOND:
            after, reward, over = game.response(position, self.rng) if request else (game.opening(self.rng), 0, False)
            return [[reward, over, *([] if over else game.state_index(after))]]
        mover = game.mover(position)
        return [self.record(request, mover, *option or (None, -np.inf, True)) for option in game.options(position)]

    def record(self, request: int, mover: int, after: Any, reward: float, over: bool) -> Array:
        game, record = self.game, np.zeros(record_length(self.game, request))
        record[:FIELDS], cells = (reward, 0, 0, mover), slice(FIELDS, FIELDS + game.form.width)
        if after is not None:
            record[cells] = game.state_index(after)
        if not over:
            canonical = game.canonical(after)
            record[1:3] = 1 if game.mover(after) == mover else -1, game.mover(canonical)
            seen = game.described(canonical) if request == DESCRIBE else game.state_index(canonical)
            record[cells.stop :][: len(seen)] = seen
        return record


def record_length(game: Game, request: int) -> int:
    return FIELDS + game.form.width + max(game.form.width, game.n_inputs * (request == DESCRIBE))


def refresh(game: Game) -> Twin | None:
    """Bring a game's twin and its route up to date."""

    def write(twin: Twin) -> Any:
        from tdlab.jit.user.games import write_game

        return write_game(twin, game, requests, LARGEST_VALUE)

    facts = game.form.facts(), callable(game.start) or game.start.tobytes(), game.actions, game.n_inputs
    twin = game.code.twin((game.rules, facts), lambda twin: entry_for(twin, lambda: write(twin)))
    game.compiled, game.route = bool(twin), "compiled" if twin else f"played in Python, as {game.code.obstacle}"
    tell_route(game)
    return twin
