"""Runs that share their settings and differ in seed. An agent is a batch of one."""

import copy
import time
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cache, cached_property
from typing import Any

import numpy as np

from tdlab.engine import by_hand, loop
from tdlab.engine.learner import HEADROOM
from tdlab.engine.metrics import NoMetric
from tdlab.engine.protocols import Recorder
from tdlab.engine.recorders import Notebook, Unseen
from tdlab.engine.runs import BETWEEN_EPISODES, DIVERGED, RUN, streams_of
from tdlab.engine.worlds import observations
from tdlab.envs.base import Environment
from tdlab.jit import Array, Part, bind
from tdlab.methods.method import Settings
from tdlab.methods.value_functions import LINEAR, NETWORK
from tdlab.runtime.assembly import Assembly
from tdlab.runtime.callbacks.base import Disturbed
from tdlab.runtime.lanes import lanes_for
from tdlab.runtime.layout import NEVER, capacity
from tdlab.runtime.memory import Memory
from tdlab.runtime.milestones import claim_for_milestones
from tdlab.runtime.practice import first_deadline, practice_for
from tdlab.runtime.worlds import claim_for_world, world_for
from tdlab.usercode.callbacks import hearing_ctrl_c
from tdlab.usercode.twin import Mismatch, Twin

UNSEEN = Unseen()
SHORT = 80_000  # steps that take as long uncompiled as compiling does
EPISODE = 20  # steps, as a guess
ENDLESS_ROW = 1000  # steps in a row of history, where a task has no episodes


class Batch:
    """Compiled code holds the addresses of its arrays. So when one must grow, it builds itself again, in place.

    Attributes:
        memory: Every array that the runs change, by name.
        runs: The engine's record of each run.
        history: [run, row]: the total steps and reward of `episodes.per_row` episodes.
        notes: Whatever else must be kept when it is rebuilt or saved.
    """

    def __init__(
        self,
        env: Environment,
        settings: Settings,
        seeds: Sequence[int] | Array,
        *,
        rows: int,
        per_row: int = 1,
        masks_given: bool = False,
        recorder: Recorder = UNSEEN,
        earlier: dict[str, Array] | None = None,
        notes: dict[str, Any] | None = None,
        checkpoints: dict[Twin, dict[str, Any]] | None = None,
    ) -> None:
        """The runs go on from `earlier` memory and `notes`, if given. `masks_given` is by the user's own loop."""
        self.env, self.settings, self.seeds, self.notes = env, settings, seeds, dict(notes or {})
        self.memory, trial_limit = Memory(earlier), settings.method.trial_limit
        parts = self.parts = Assembly(env, settings, seeds, self.memory, masks_given)
        self.learner, self.callbacks = parts.learner(recorder), parts.callbacks
        endless = env.continuing and not trial_limit
        limit = trial_limit or (ENDLESS_ROW if endless else env.limit or NEVER)
        self.history = self.memory.claim("history", (len(seeds), rows), loop.TOTALS)
        practice = practice_for(parts)
        self.episodes = loop.Episodes(
            limit, endless, settings.exploring_starts, practice, self.history, rows, per_row, NoMetric()
        )
        claim_for_world(parts)
        claim_for_milestones(parts)

        runs = np.zeros(len(seeds), RUN)
        runs["index"], runs["deadline"], runs["last_episode"] = (
            range(len(seeds)),
            first_deadline(practice, limit),
            NEVER,
        )
        runs["first_row"] = runs["index"] * parts.states
        runs["acting_stream"], runs["learning_stream"] = streams_of(seeds)
        first_values = self.memory["weights"] if settings.value_function in (LINEAR, NETWORK) else settings.q0
        # Importance sampling over whole episodes has no bound of its own, so it is stopped only short of overflow.
        unbounded = settings.sampling and not settings.features
        runs["ceiling"] = 1e100 if unbounded else HEADROOM * (1 + np.max(np.abs(first_values)))
        self.runs = self.memory.claim("runs", runs.shape, RUN, runs)
        self._learn: Any = None
        self._is_hurried = False
        self._checkpoints, self._is_new = dict(checkpoints or {}), earlier is None  # from before each twin's first use

    def __reduce__(self) -> tuple[Any, ...]:
        return _copy, (self.env, self.settings, self.seeds, self._carried())

    def _carried(self) -> dict[str, Any]:
        sizes = {"rows": self.episodes.rows, "per_row": self.episodes.per_row}
        return sizes | {"earlier": dict(self.memory), "notes": self.notes, "masks_given": self.parts.masks_given}

    def rebuild(self, arrays: dict[str, Array] | None = None, **changes: Any) -> None:
        """The same runs in new memory. That is swapped in at one stroke, so that Ctrl-C can spoil nothing."""
        keywords: Any = self._carried() | {"recorder": self.learner.recorder, "checkpoints": self._checkpoints}
        keywords["earlier"] |= arrays or {}
        self.__dict__ = vars(Batch(self.env, self.settings, self.seeds, **keywords | changes))

    def cover(self) -> None:
        """Make room in the table, if new states are filling it."""
        self._discard_if_unsound()
        if self.env.grows and capacity(self.env) > self.parts.states:
            self.rebuild()

    def refresh(self) -> None:
        """Compile the user's code again, if it has changed."""
        self.cover()
        if any(caller.is_stale() for caller in self.callbacks.callers):
            self.rebuild()

    def connect(self) -> None:
        """Make the loop ready to run."""
        if self._learn is None:
            world, self._world_caller = world_for(self.parts)
            parts = world, self.learner, self.episodes, self.runs, lanes_for(self.parts, world)
            self._learn = bind(loop.learn, *parts, short=self._is_light())
            twins = [caller.twin for caller in self.callbacks.callers if caller.twin]
            self._checkpoints = {twin: self._checkpoints.get(twin) or self._checkpoint() for twin in twins}

    def _work(self, steps: int) -> int:
        """About how many steps on narrow rows these amount to. A planned update is half a step."""
        return steps * len(self.runs) * (1 + self.settings.planning // 2) * (1 + self.env.n_actions // 32)

    def _is_light(self) -> bool:
        """Whether it can begin uncompiled. Features would be too slow, and single precision would round otherwise."""
        return not self.settings.features and self._work(64) < SHORT

    def is_worth_compiling(self, steps: int) -> bool:
        return self._work(steps) > SHORT

    def expect(self, steps: int) -> None:
        """Compile at once, if each run is to take so many steps that this pays."""
        self.connect()
        if self.is_worth_compiling(steps) and not self._is_hurried:
            self._learn.hurry()
            self._is_hurried = True

    def _checkpoint(self) -> dict[str, Any]:
        is_blank = self._is_new and not self.runs["steps"].any()
        return copy.deepcopy(self._carried() | ({"earlier": None} if is_blank else {}))

    def _discard_if_unsound(self) -> None:
        """If compiled code has proved to differ from Python, go back to where it was first used, and say so."""
        for twin, kept in self._checkpoints.items():
            if twin.mismatch:
                if isinstance(recorder := self.learner.recorder, Notebook):
                    recorder.written[:] = 0
                self.__dict__ = vars(Batch(self.env, self.settings, self.seeds, recorder=recorder, **kept))
                raise Mismatch(twin.token, twin.mismatch, int(self.runs["steps"][0]))

    def advance(self, steps: int) -> None:
        """Move each run on by so many steps, or to its last episode. A table that grows may stop it sooner."""
        self.expect(steps)
        if self.env.grows:  # a step and the reset after it can each bring a new state
            steps = min(steps, (self.parts.states - self.env.n_states) // 2 - 1)
        if not self.callbacks.callers:
            self._learn(steps)
            return
        began, caller = time.perf_counter(), self._world_caller
        with caller.running(self.runs, self.notes) if caller else nullcontext(), hearing_ctrl_c(self.callbacks):
            self._learn(steps)
        for twin in self._checkpoints:
            twin.ran_for(time.perf_counter() - began)
        self.raise_errors()

    def raise_errors(self) -> None:
        """Those of the user's code. The episode under way is cut off, and the runs can go on."""
        if errors := self.callbacks.errors:
            self._discard_if_unsound()
            error = next((error for error in errors if isinstance(error, KeyboardInterrupt)), errors[0])
            if (halted := self.runs["status"] == DIVERGED).any():
                self.cut_off()
                self.runs["status"][halted] = BETWEEN_EPISODES
            errors.clear()
            if not isinstance(error, Disturbed):
                raise error

    def _by_hand(self, kernel: Any, *parts: Part) -> Any:
        plain = {id(caller.part): caller.plain_part for caller in self.callbacks.callers if caller.plain_part}
        parts = _swapped(parts or (self.learner, self.episodes, self.runs), plain)
        return bind(kernel, *parts, brief=True, short=self._is_light())

    def cut_off(self) -> None:
        self._by_hand(by_hand.cut_off)()

    @cached_property
    def act(self) -> Any:
        return self._by_hand(by_hand.act)

    @cached_property
    def update(self) -> Any:
        return self._by_hand(by_hand.update)

    @cached_property
    def probability(self) -> Any:
        return self._by_hand(by_hand.probability)

    @cached_property
    def _encoding(self) -> tuple[Array, Any]:
        """Room for a point, and what gives it a slot, for each choice of `keep`."""
        point = self.memory["points"][0, 0].copy()
        parts, kernels = (self.parts.built.observations, self.runs, point), (observations.glance, observations.take_in)
        return point, cache(lambda keep: self._by_hand(kernels[keep], *parts))

    def take_in(self, given: Any, keep: bool) -> int:
        """Give a continuous observation its slot."""
        point, encoder = self._encoding
        point[:] = given
        slot = encoder(keep)()
        self.raise_errors()
        if self.parts.masks:  # the slot's mask was another state's
            self.parts.masks.allow(slot, np.ones(self.env.n_actions, bool))
        return slot

    def solve_lstd(self) -> None:
        """LSTD only adds up its equations A w = b. Features that overlap leave many solutions: take the shortest."""
        if self.settings.solver == "lstd" and self.notes.get("solved_at", 0) != (steps := int(self.runs["steps"][0])):
            a, b, weights = self.memory["lstd_a"], self.memory["lstd_b"], self.memory["weights"][0, 0, :, 0]
            used = np.flatnonzero(a.any(axis=1))
            weights[:] = 0
            weights[used] = np.linalg.lstsq(a[np.ix_(used, used)], b[used], rcond=1e-10)[0]
            self.notes["solved_at"] = steps

    def values_at(self, points: Array | None) -> Array:
        """[run, point, action], as the engine works them out; with no points, for every numbered state."""
        self.refresh()
        self.solve_lstd()
        size = self.parts.states if points is None else len(points)
        columns = 1 if self.settings.predicts else self.env.n_actions
        out, where = np.zeros((len(self.runs), size, columns)), np.zeros(0) if points is None else points
        reading = self.learner.values, self.parts.built.observations, self.runs, where, out
        bind(observations.read_values, *reading, short=self._is_light() and out.size < SHORT)(size, columns)
        self.raise_errors()
        return out + self.common_values()

    def common_values(self) -> Array:
        """[run, 1, 1]: what centring leaves out of the stored values."""
        centred, gamma = self.settings.centring, self.settings.discount
        return (self.runs["average_reward"] * (1 / (1 - gamma) if centred and gamma < 1 else 0.0))[:, None, None]

    def values(self, runs: int | slice = slice(None), states: Array | None = None) -> Array:
        """[run, state, action], with -inf where an action is illegal; one column for prediction."""
        self.cover()
        rows, actions = slice(self.env.n_states) if states is None else states, self.env.n_actions
        if self.settings.features or not self.parts.reads_as_stored:
            values = self.values_at(None)[runs][..., rows, :]
        else:
            tables = self.memory["weights"][:, runs][..., rows, :actions]
            values = tables.mean(axis=0) if self.settings.double else tables[0].copy()
            if self.settings.centring:
                values += self.common_values()[runs]
        if self.parts.masks and not self.settings.predicts:
            values += self.parts.masks.barred[rows, :actions]
        return values

    def legal(self) -> Array:
        """[state, action]"""
        self.cover()
        legal, masks = self.env.legal_pairs(), self.parts.masks
        return legal & (masks.barred[: len(legal), : self.env.n_actions] == 0) if masks else legal


def _copy(env: Environment, settings: Settings, seeds: Any, keywords: dict[str, Any]) -> Batch:
    return Batch(env, settings, seeds, **keywords)


def _swapped(part: Any, replacements: dict[int, Part]) -> Any:
    if id(part) in replacements or not isinstance(part, tuple):
        return replacements.get(id(part), part)
    return getattr(part, "_make", tuple)(_swapped(field, replacements) for field in part)
