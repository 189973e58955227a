"""Runs that share their settings and differ in seed. An agent is a batch of one."""

import copy
import time
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any

import numpy as np

from tdlab.agents.approximation import Approximation, solve_least_squares
from tdlab.agents.assembly import Assembly
from tdlab.agents.defaults import PRACTICE_AFTER
from tdlab.agents.memory import Memory
from tdlab.agents.playing import Playing
from tdlab.agents.settings import Settings
from tdlab.agents.world import world_of
from tdlab.engine import by_hand, loop, physics, senses
from tdlab.engine.gauges import NoGauge
from tdlab.engine.learner import HEADROOM
from tdlab.engine.runs import RUN
from tdlab.engine.witnesses import Unseen
from tdlab.envs.base import Environment
from tdlab.envs.game import AnyGame
from tdlab.envs.mdp import MDP
from tdlab.jit import Array, Part, bind, fixed
from tdlab.usercode.twin import Mismatch, Twin

UNSEEN = Unseen()
NEVER = 1 << 62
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
        masks_given: bool = False,
        witness: Part = UNSEEN,
        earlier: dict[str, Array] | None = None,
        notes: dict[str, Any] | None = None,
        checkpoints: dict[Twin, dict[str, Any]] | None = None,
    ) -> None:
        """History has `rows` of `per_row` episodes each. The runs go on from `earlier` memory and `notes`, if given."""
        self.env, self.settings, self.seeds, self.notes = env, settings, seeds, dict(notes or {})
        self.memory, self.masks_given = Memory(earlier), masks_given  # by the user's own loop
        kind = Playing if isinstance(env, AnyGame) else Approximation if settings.features else Assembly
        assembly = self.assembly = kind(env, settings, seeds, self.memory)
        self.states, self.learner = assembly.states, assembly.learner(masks_given=masks_given, witness=witness)
        endless = env.continuing and not settings.trial_limit
        limit = settings.trial_limit or (ENDLESS_ROW if endless else env.limit or NEVER)
        self.history = self.memory.claim("history", (len(seeds), rows), loop.TOTALS)
        practice_after = PRACTICE_AFTER if settings.practice else NEVER
        anywhere = np.flatnonzero(
            env.model.reachable if env.model and (settings.practice or settings.exploring_starts) else []
        )
        self.episodes = loop.Episodes(
            limit, endless, settings.exploring_starts, practice_after, anywhere, self.history, rows, per_row, NoGauge()
        )
        if env.continuous and kind is not Playing:
            self.memory.claim("current", (len(seeds), assembly.senses.dimensions))
            self.memory.claim("physics", (len(seeds), 4 if getattr(env, "twin", None) else 0))
        elif env.model is None and not env.continuous and len(seeds) == 1:
            self.memory.claim("earlier_policies", (2, self.states), np.int32)

        runs = np.zeros(len(seeds), RUN)
        runs["index"], runs["deadline"], runs["last_episode"] = range(len(seeds)), limit, NEVER
        runs["first_row"] = runs["index"] * self.states
        runs["acting_stream"], runs["learning_stream"] = _keys(seeds)
        # Importance sampling over whole episodes has no bound of its own, so it is stopped only short of overflow.
        unbounded = settings.method == "monte-carlo" and settings.correction and not settings.features
        largest = np.max(np.abs(self.memory["weights"] if kind is Approximation else settings.q0))
        runs["ceiling"] = 1e100 if unbounded else HEADROOM * (1 + largest)
        self.runs = self.memory.claim("runs", runs.shape, RUN, runs)
        self.link: Any = None
        self._learn: Any = None
        self.checkpoints, self._is_new = dict(checkpoints or {}), earlier is None  # from before each twin's first use
        self.rely_on(assembly.link)

    def __reduce__(self) -> tuple[Any, ...]:
        """Compiled code holds our addresses, so a copy must be built afresh."""
        return _copy, (self.env, self.settings, self.seeds, self._carried())

    def _carried(self) -> dict[str, Any]:
        sizes = {"rows": self.episodes.rows, "per_row": self.episodes.per_row}
        return sizes | {"earlier": dict(self.memory), "notes": self.notes, "masks_given": self.masks_given}

    def rebuilt(self, arrays: dict[str, Array] | None = None, **changes: Any) -> "Batch":
        """The same runs in new memory. Until the caller swaps it in, Ctrl-C can spoil nothing."""
        keywords: Any = self._carried() | {"witness": self.learner.witness, "checkpoints": self.checkpoints} | changes
        keywords["earlier"] |= arrays or {}
        return Batch(self.env, self.settings, self.seeds, **keywords)

    def covering(self) -> "Batch":
        """This batch, or a new one if new states are filling its table or a game's code has changed."""
        self.discard_if_unsound()
        return self.rebuilt() if self.assembly.is_stale() else self

    def rely_on(self, link: Any) -> None:
        if link and link.twin and link.twin not in self.checkpoints:
            self.checkpoints = {twin: kept for twin, kept in self.checkpoints.items() if twin.token != link.twin.token}
            is_blank = self._is_new and not self.runs["steps"].any()
            self.checkpoints[link.twin] = copy.deepcopy(self._carried() | ({"earlier": None} if is_blank else {}))

    def discard_if_unsound(self) -> None:
        """If compiled code has proved to differ from Python, go back to where it was first used, and say so."""
        for twin, kept in self.checkpoints.items():
            if twin.mismatch:
                given = self.env, self.settings, self.seeds
                vars(self).clear()
                Batch.__init__(self, *given, **kept)
                raise Mismatch(twin.token, twin.mismatch, int(self.runs["steps"][0]))

    def connect(self) -> None:
        """Make the loop ready to run, on the user's code as it stands now."""
        env = self.env
        self.discard_if_unsound()
        if isinstance(env, MDP):
            world = None if self._learn else world_of(env)
        elif isinstance(env, AnyGame):
            world, self.link = None if self._learn else self.assembly.senses, self.assembly.link
        elif twin := getattr(env, "twin", None):
            world = None if self._learn else physics.Physics(twin, self.memory["physics"])
        else:
            from tdlab.agents.simulator_link import link_to

            link, self.link = self.link, link_to(env, self)
            world = None if link is self.link else self.link.world
            self.rely_on(self.link)
        if world is not None:
            if "current" in self.memory:
                world = senses.Observed(world, self.assembly.senses, self.memory["current"])
            lanes = fixed(loop.LANES if len(self.runs) > 1 else 1)
            self._learn = bind(loop.learn, world, self.learner, self.episodes, self.runs, lanes)

    def advance(self, steps: int) -> None:
        """Move each run on by so many steps, or to its last episode. A table that grows may stop it sooner."""
        if self._learn is None:
            self.connect()
        if self.env.grows:  # a step and the reset after it can each bring a new state
            steps = min(steps, (self.states - self.env.n_states) // 2 - 1)
        began = time.perf_counter()
        try:
            with self.link.running(self.runs, self.notes) if self.link else nullcontext():
                self._learn(steps)
        finally:
            self.discard_if_unsound()
        for twin in self.checkpoints:
            twin.ran_for(time.perf_counter() - began)
        self.raise_failures()

    def raise_failures(self) -> None:
        if failures := self.assembly.failures:
            self.discard_if_unsound()
            error, failures[:] = failures[0], []
            raise error

    def settle_weights(self) -> None:
        """LSTD only adds up its equations as it goes, and they are solved when values are wanted."""
        if self.settings.solver == "lstd" and self.notes.get("solved_at", 0) != (steps := int(self.runs["steps"][0])):
            self.memory["weights"][0, 0, :, 0] = solve_least_squares(self.memory["lstd_a"], self.memory["lstd_b"])
            self.notes["solved_at"] = steps

    def values_at(self, points: Array | None) -> Array:
        """[run, point, action] by features; with no points, for every numbered state."""
        self.settle_weights()
        size, columns = (
            self.states if points is None else len(points),
            1 if self.settings.predicts else self.env.n_actions,
        )
        out, where = np.zeros((len(self.runs), size, columns)), np.zeros(0) if points is None else points
        bind(senses.read_values, self.learner.values, self.assembly.senses, self.runs, where, out)(size, columns)
        self.raise_failures()
        return out

    @cached_property
    def take_in(self) -> Any:
        """take_in(point, keep) gives a continuous observation its slot."""
        point = self.memory["points"][0, 0].copy()
        encode = bind(senses.take_in, self.assembly.senses, self.runs, point)

        def take_in(given: Array, keep: bool) -> int:
            point[:] = given
            slot = encode(keep)
            self.raise_failures()
            return slot

        return take_in

    def cut_off(self) -> None:
        bind(by_hand.cut_off, self.learner, self.episodes, self.runs)()

    @cached_property
    def act(self) -> Any:
        return bind(by_hand.act, self.learner, self.episodes, self.runs)

    @cached_property
    def update(self) -> Any:
        return bind(by_hand.update, self.learner, self.episodes, self.runs)

    @cached_property
    def probability(self) -> Any:
        return bind(by_hand.probability, self.learner, self.episodes, self.runs)

    def values(self, runs: int | slice = slice(None), states: Array | None = None) -> Array:
        """[run, state, action], with -inf where an action is illegal; one column for prediction."""
        rows, actions = slice(self.env.n_states) if states is None else states, self.env.n_actions
        if self.settings.features:
            values = self.values_at(None)[runs][..., rows, :]
        else:
            tables = self.memory["weights"][:, runs][..., rows, :actions]
            values = tables.mean(axis=0) if self.settings.double else tables[0].copy()
        if "barred" in self.memory and not self.settings.predicts:
            values += self.memory["barred"][rows, :actions]
        return values

    def legal(self) -> Array:
        """[state, action]"""
        legal = self.env.legal_pairs()
        return (
            legal & (self.memory["barred"][: len(legal), : self.env.n_actions] == 0)
            if "barred" in self.memory
            else legal
        )


def _copy(env: Environment, settings: Settings, seeds: Any, keywords: dict[str, Any]) -> Batch:
    return Batch(env, settings, seeds, **keywords)


def _keys(seeds: Sequence[int] | Array) -> Array:
    """[stream, run]: SplitMix64's first two outputs, which send neighbouring seeds far apart."""
    z = np.array(seeds, np.uint64) + np.array([[1], [2]], np.uint64) * 0x9E3779B97F4A7C15
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9
    z = (z ^ z >> 27) * 0x94D049BB133111EB
    return z ^ z >> 31
