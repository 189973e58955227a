"""Runs that share their settings and differ in seed. An agent is a batch of one."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tdlab.agents.assembly import Assembly
from tdlab.agents.memory import Memory
from tdlab.agents.settings import Settings
from tdlab.agents.world import world_of
from tdlab.engine import by_hand, loop
from tdlab.engine.runs import RUN
from tdlab.engine.witnesses import Unseen
from tdlab.envs.base import Environment
from tdlab.jit import Array, Part, bind, fixed

UNSEEN = Unseen()
NEVER = 1 << 62
PRACTICE_AFTER = 1_000_000  # steps; shorter runs are whole episodes and nothing else
ENDLESS_ROW = 1000  # steps in a row of history, where a task has no episodes


class Batch:
    def __init__(
        self,
        env: Environment,
        settings: Settings,
        seeds: Sequence[int] | Array,
        *,
        rows: int,
        per_row: int = 1,
        masked: bool = False,
        limit: int | None = None,
        witness: Part = UNSEEN,
        earlier: dict[str, Array] | None = None,
    ) -> None:
        """History has `rows` of `per_row` episodes each. The runs go on from `earlier` memory, if it is given."""
        self.env, self.settings, self.seeds = env, settings, seeds
        masked = masked or "barred" in (earlier or {}) or bool(env.model and env.model.masked)
        self.memory = Memory(earlier)
        self.assembly = Assembly(env, settings, len(seeds), self.memory)
        self.learner = self.assembly.learner(masked=masked, witness=witness)
        endless = bool(not limit and env.model and env.model.continuing)
        limit = limit or (ENDLESS_ROW if endless else env.limit or NEVER)
        self.history = self.memory.claim("history", (len(seeds), rows), loop.TOTALS)
        practice_after = PRACTICE_AFTER if settings.practice else NEVER
        anywhere = np.flatnonzero(
            env.model.reachable if env.model and (settings.practice or settings.exploring_starts) else []
        )
        self.episodes = loop.Episodes(
            limit, endless, settings.exploring_starts, practice_after, anywhere, self.history, rows, per_row
        )

        runs = np.zeros(len(seeds), RUN)
        runs["index"], runs["deadline"], runs["last_episode"] = range(len(seeds)), limit, NEVER
        runs["first_row"] = runs["index"] * env.n_states
        runs["acting_stream"], runs["learning_stream"] = _keys(seeds)
        self.runs = self.memory.claim("runs", runs.shape, RUN, runs)

    def __reduce__(self) -> tuple[Any, ...]:
        """Compiled code holds our addresses, so a copy must be built afresh."""
        sizes = {"rows": self.episodes.rows, "per_row": self.episodes.per_row}
        return _copy, (self.env, self.settings, self.seeds, dict(self.memory), sizes)

    def rebuilt(self, arrays: dict[str, Array] | None = None, **changes: Any) -> "Batch":
        """The same runs in new memory. Until the caller swaps it in, Ctrl-C can spoil nothing."""
        same: dict[str, Any] = {
            "rows": self.episodes.rows,
            "per_row": self.episodes.per_row,
            "witness": self.learner.witness,
        }
        return Batch(self.env, self.settings, self.seeds, earlier={**self.memory, **(arrays or {})}, **(same | changes))

    @cached_property
    def world(self) -> Any:
        return world_of(self.env)

    @cached_property
    def advance(self) -> Any:
        """advance(steps) moves each run on by that many, or to its last episode."""
        lanes = fixed(loop.LANES if len(self.runs) > 1 else 1)
        return bind(loop.learn, self.world, self.learner, self.episodes, self.runs, lanes)

    @cached_property
    def act(self) -> Any:
        return bind(by_hand.act, self.learner, self.episodes, self.runs)

    @cached_property
    def update(self) -> Any:
        return bind(by_hand.update, self.learner, self.episodes, self.runs)

    @cached_property
    def probability(self) -> Any:
        return bind(by_hand.probability, self.learner, self.episodes, self.runs)

    def values(self, runs: int | slice = slice(None)) -> Array:
        """[run, state, action], with -inf where an action is illegal; one column for prediction."""
        weights, actions = self.memory["weights"][:, runs], self.env.n_actions
        values = weights[..., :actions].mean(axis=0)
        if "barred" in self.memory and not self.settings.predicts:
            values += self.memory["barred"][:, :actions]
        return values

    def legal(self) -> Array:
        """[state, action]"""
        legal = self.env.model.mask if self.env.model else np.ones((self.env.n_states, self.env.n_actions), bool)
        return legal & (self.memory["barred"][:, : self.env.n_actions] == 0) if "barred" in self.memory else legal


def _copy(env: Environment, settings: Settings, seeds: Any, memory: dict[str, Array], sizes: dict[str, Any]) -> Batch:
    return Batch(env, settings, seeds, earlier=memory, **sizes)


def _keys(seeds: Sequence[int] | Array) -> Array:
    """[stream, run]: SplitMix64's first two outputs, which send neighbouring seeds far apart."""
    z = np.array(seeds, np.uint64) + np.array([[1], [2]], np.uint64) * 0x9E3779B97F4A7C15
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9
    z = (z ^ z >> 27) * 0x94D049BB133111EB
    return z ^ z >> 31
