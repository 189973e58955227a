"""Evidence of what users' code does: seeded steps, recorded as numbers, which the same code gives again."""

import copy
import itertools
import math
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from tdlab.envs.game import Game
from tdlab.envs.gym.bridge import Bridge
from tdlab.envs.gym.chance import Streams
from tdlab.envs.simulator import Simulator
from tdlab.usercode.interrupting import interrupting

COLUMNS = ("states", "rewards", "episode ends", "legal actions", "features")
MOST_STEPS, MOST_SECONDS = 6000, 0.5
WALK = 1000  # steps before a probe turns to something else
_PRIME = 1_000_003

Guide = dict[int, int]
Step = tuple[Any, float, int]  # the next state, the reward, and 1 if it terminated or 2 if it was cut off


def is_code(env: Any) -> bool:
    return isinstance(env, Bridge | Simulator | Game)


def take(env: Any, features: Any = None, guide: Any = ()) -> Any:
    """[step, column] from stepping `env`. It is empty unless a second pass repeats it.

    Args:
        features: A function of a continuous state, to record too.
        guide: Pairs of a state's row and the action to prefer there, to reach what a learner has reached.
    """
    rows, deadline = [], time.perf_counter() + MOST_SECONDS
    with (
        Streams((env, features), 0).in_use(),
        suppress(Exception, _Endless),
        interrupting([threading.get_ident()], _Endless),
    ):
        for row in itertools.islice(_rows(env, features, guide), MOST_STEPS):
            rows.append(row)
            if len(rows) > 10 and time.perf_counter() > deadline:
                break
    record = np.array(rows, float)
    return record[:0] if difference(record, env, features, guide) else record


def difference(record: Any, env: Any, features: Any = None, guide: Any = ()) -> str | None:
    """What `env` first does otherwise than in the record, if anything. This steps it."""
    if not len(record):
        return None
    with Streams((env, features), 0).in_use():
        now = np.array(list(itertools.islice(_rows(env, features, guide), len(record))), float)
    unlike = np.argwhere(~np.isclose(now, record, rtol=1e-9, atol=0, equal_nan=True))
    return COLUMNS[unlike[0, 1]] if len(unlike) else None


class _Endless(BaseException):
    """A step that never returns must not keep an agent from being saved."""


def _rows(env: Any, features: Any, pairs: Any) -> Iterator[tuple[float, ...]]:
    """A guided walk, a random one and a survey of states, by turns and without end."""
    kind = _Played if isinstance(env, Game) else _Simulated if isinstance(env, Simulator) else _Stepped
    walker, guide = kind(env, features), {int(state): int(action) for state, action in pairs}
    yield 0, 0, -1 if env.continuing else env.limit or 0, env.masked, 0
    while True:
        yield from walker.walk(guide)
        yield from walker.walk({})
        yield from walker.survey(guide)


class _Walker:
    def __init__(self, env: Any, features: Any) -> None:
        self.env, self.features, self.rng = env, features, np.random.default_rng(0)
        self.met: dict[int, None] = {}

    def start(self) -> Any:
        raise NotImplementedError

    def move(self, state: Any, column: int) -> Step:
        raise NotImplementedError

    def legal(self, state: Any) -> Any:
        return range(self.env.n_actions)

    def places(self, guide: Guide) -> list[Any]:
        """States to step from, where the code can be put in one."""
        return []

    def walk(self, guide: Guide) -> Iterator[tuple[float, ...]]:
        state: Any = None
        legal, elapsed = list[int](), 0
        for _ in range(WALK):
            try:
                if state is None:
                    state, reward, end, elapsed = self.start(), 0.0, 0, 0
                else:
                    column = guide.get(state) if guide and self.rng.random() < 0.95 else None
                    if column is None or column not in legal:
                        column = int(legal[int(self.rng.random() * len(legal))])
                    (state, reward, end), elapsed = self.move(state, column), elapsed + 1
                legal = [] if end else self.legal(state)
                row = self.row(state, reward, end, legal)
            except Exception:  # a learner may never take this step, so its failure is only one more result
                row, end = (math.nan,) * len(COLUMNS), 1
            if end or elapsed == self.env.limit:
                state = None
            elif isinstance(state, int):
                self.met[state] = None
            yield row

    def survey(self, guide: Guide) -> Iterator[tuple[float, ...]]:
        for state in self.places(guide):
            for column in (legal := self.legal(state)):
                try:
                    row = self.row(*self.move(state, int(column)), legal)
                except Exception:
                    row = (math.nan,) * len(COLUMNS)
                yield row

    def row(self, state: Any, reward: float, end: int, legal: Any) -> tuple[float, ...]:
        actions = len(legal) if isinstance(legal, range) else zlib.crc32(np.array(legal, "<i8").tobytes()) % _PRIME
        if not isinstance(state, np.ndarray):
            return state % _PRIME, reward, end, actions, 0
        return _blend(state), reward, end, actions, _blend(self.features(state.copy())) if self.features else 0


class _Stepped(_Walker):
    seed: int | None = 0

    def start(self) -> Any:
        seed, self.seed = self.seed, None
        seen, self.info = self.env.reset(seed=seed)
        return self.env.state_index(seen)

    def move(self, state: Any, column: int) -> Step:
        seen, reward, terminated, truncated, self.info = self.env.step(self.env.action_sent(column))
        after = 0 if terminated else self.env.state_index(seen)
        return after, float(np.asarray(reward).item()), 1 if terminated else 2 * bool(truncated)

    def legal(self, state: Any) -> Any:
        return np.flatnonzero(self.env.legal_now(self.info)) if self.env.masked else super().legal(state)


class _Simulated(_Walker):
    def __init__(self, env: Simulator, features: Any) -> None:
        super().__init__(copy.copy(env), features)
        self.env.read_legal()

    def start(self) -> Any:
        return self.env.first_row(self.rng)

    def move(self, state: Any, column: int) -> Step:
        return self.env.transition(state, column, self.rng)

    def legal(self, state: Any) -> Any:
        return super().legal(state) if self.env.mask is None else np.flatnonzero(self.env.mask[state])

    def places(self, guide: Guide) -> list[Any]:
        if not self.env.continuous:
            return self.rng.permutation(list(self.met | dict.fromkeys(guide))).tolist()
        low, high = self.env.finite_bounds()
        return list(low + (high - low) * self.rng.random((WALK // 2, len(low))))


class _Played(_Walker):
    seen = 0.0  # what the turn, the symmetry and the features made of the latest move's position

    def start(self) -> Any:
        return self.env.opening(self.rng)

    def move(self, state: Any, column: int) -> Step:
        game, (after, reward, over) = self.env, self.options[column]
        if over:
            return state, reward, over
        self.seen = game.mover(after) + 2 * _blend(game.described(game.canonical(after)))
        after, answer, over = game.response(after, self.rng)
        return state if over else after, reward + answer, over

    def legal(self, state: Any) -> Any:
        self.options = self.env.options(state)
        return [column for column, option in enumerate(self.options) if option]

    def row(self, state: Any, reward: float, end: int, legal: Any) -> tuple[float, ...]:
        return super().row(np.append(self.env.state_index(state), [self.seen, self.env.players]), reward, end, legal)


def _blend(vector: Any) -> float:
    """One number that a change to any entry moves."""
    return float(np.asarray(vector, float) @ np.cos(np.arange(len(vector))))


def spare(env: Any) -> Any:
    """An environment that can be stepped without disturbing this one, or None if it cannot be copied."""
    if not isinstance(env, Bridge):
        return env
    with suppress(Exception):
        return copy.deepcopy(env)
    return None
