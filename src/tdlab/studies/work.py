"""One piece of a sweep: some seeds of one setting. It can run in any thread, process or machine."""

import itertools
import numbers
import threading
import weakref
from contextlib import closing, nullcontext, suppress
from typing import Any

import numpy as np

from tdlab.engine.loop import LANES
from tdlab.envs.gym.bridge import Bridge
from tdlab.envs.simulator import Simulator
from tdlab.errors import InputError, NoFiniteAnswer
from tdlab.jit import Array
from tdlab.methods.features import MLP
from tdlab.methods.method import Settings
from tdlab.runtime.batch import Batch
from tdlab.runtime.tracking import aim
from tdlab.studies.measures import Exact, Measuring
from tdlab.studies.pieces import Piece, concatenated, summed
from tdlab.studies.plan import Plan, Task
from tdlab.studies.runner import Runner, Stopped
from tdlab.studies.source import Source
from tdlab.usercode.callbacks import hearing_ctrl_c

LARGEST_EXACT = 1_000_000  # outcomes in a model that is solved unasked
EFFORT = 0.04  # of that which solve would spend on a simulator's model
BATCH_BYTES = 4 << 20
SHORT_SLICE = 2000  # steps; runs that advance less at a time go in large batches, to spread the cost of a call


class Worker:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.stop = plan, threading.Event()
        self.solved: weakref.WeakKeyDictionary[Source, dict[Any, Exact | None]] = weakref.WeakKeyDictionary()
        self.sizes: dict[int, int] = {}  # of one run, in bytes
        self.solving = threading.Lock()

    def exact(self, source: Source, settings: Settings) -> Exact | None:
        given = settings.given_policy
        name = settings.discount, settings.average_reward, given.tobytes() if np.ndim(given) else given, aim(settings)
        with self.solving:
            solved = self.solved.setdefault(source, {})
            if name not in solved:
                solved[name] = Exact(source.env, settings) if self.plan.exact else self._if_quick(source.env, settings)
        return solved[name]

    def _if_quick(self, env: Any, settings: Settings) -> Exact | None:
        if self.plan.exact is None and (model := _known_model(env)) and len(model.reward) <= LARGEST_EXACT:
            with suppress(NoFiniteAnswer):
                return Exact(env, settings, model)
        return None

    def do(self, tasks: list[Task]) -> list[Piece]:
        """Tasks of one setting run together."""
        setting, seeds = tasks[0].setting, np.concatenate([task.seeds for task in tasks])
        size, own, parts = self.batch_size(setting), self.plan.settings[setting], []
        batches = (each for first in range(0, len(seeds), size) for each in own.batches(seeds[first : first + size]))
        for exact, alike in itertools.groupby(batches, lambda batch: self.exact(*batch[:2])):
            part = concatenated([self.run_batch(setting, *batch, exact) for batch in alike])
            parts.append(
                part | (exact.scores(part.pop("policy"), part.pop("tied", None), part["runs.steps"]) if exact else {})
            )
        whole = concatenated(parts)
        failed = whole["runs.diverged"] | whole["runs.stuck"]
        whole |= self.own_measures(setting, seeds, failed)
        for array in whole.values():
            if array.dtype.kind == "f":
                array[failed] = np.nan
        edges = itertools.pairwise(np.cumsum([0, *(len(task.seeds) for task in tasks)]))
        return [summed({name: whole[name][a:b] for name in whole}, self.plan.run_curves) for a, b in edges]

    def batch_size(self, setting: int) -> int:
        source, settings = self.plan.settings[setting].source, self.plan.settings[setting].settings
        if not source.env.compiled or settings.solver == "lstd" or isinstance(settings.features, MLP):
            return 1
        if setting not in self.sizes:
            self.sizes[setting] = Batch(source.env, settings, [0], rows=self.plan.points).memory.size
        each = self.sizes[setting]
        most = max(BATCH_BYTES // each, LANES if each < BATCH_BYTES * 16 else 1)
        long_slices = self.plan.unit == "steps" and self.plan.marks(setting)[0] >= SHORT_SLICE
        return min(most, 2 * LANES) if long_slices else most

    def run_batch(self, setting: int, source: Source, settings: Settings, seeds: Array, exact: Exact | None) -> Piece:
        plan, marks, env = self.plan, self.plan.marks(setting), source.fresh()
        by_episode, measuring = (
            plan.unit == "episodes",
            Measuring(env, settings, exact, plan.measures, (len(seeds), len(marks))),
        )
        rows = len(marks) if by_episode else 1
        batch = Batch(env, settings, seeds, rows=rows, per_row=int(marks[0]), recorder=measuring.recorder)
        runner = Runner(batch, self.stop, len(plan.seeds) * len(plan.settings))
        with _closing(env), env.drawing_from(int(seeds[0])), hearing_ctrl_c(runner.batch.callbacks):
            stretches = (runner.by_episode if by_episode else runner.by_step)(marks, measuring.metric)
        piece = measuring.results(runner.batch, stretches, marks, by_episode)
        piece |= {"seeds": seeds, "runs.stuck": runner.stuck}
        q = runner.batch.values() if exact or plan.tables else np.empty(0)
        if exact:
            piece |= {"policy": q.argmax(axis=-1)} | ({"tied": q} if exact.has_ties else {})
        return piece | ({"tables": q} if plan.tables else {})

    def own_measures(self, setting: int, seeds: Array, failed: Array) -> Piece:
        """A batch keeps no history, so each run is made again as an agent."""
        functions = {name: function for name, function in self.plan.measures.items() if function}
        results = {name: np.full(len(seeds), np.nan) for name in functions}
        for run in np.flatnonzero(~failed) if functions else ():
            if self.stop.is_set():
                raise Stopped
            agent = self.plan.replay(setting, int(seeds[run]), progress=False)
            with _closing(agent.env):
                for name, function in functions.items():
                    if not isinstance(value := function(agent), numbers.Real | np.bool_):
                        raise InputError(f"the measure {name} must return one number, not {value!r:.60}")
                    results[name][run] = value
        return {f"runs.{name}": values for name, values in results.items()}


def _closing(env: Any) -> Any:
    """Only a Gymnasium environment is the run's own."""
    return closing(env) if isinstance(env, Bridge) else nullcontext()


def _known_model(env: Any) -> Any:
    """A simulator's too, if it is exact and quickly had."""
    if isinstance(env, Simulator):
        with suppress(Exception):  # a fault in its code shows when a run meets it
            return env.find_model(EFFORT, progress=False, sampled=False)
    return env.model
