"""One piece of a sweep: some seeds of one setting. It can run in any thread, process or machine."""

import threading
from contextlib import suppress
from typing import Any

import numpy as np

from tdlab.engine import metrics, policies
from tdlab.engine.loop import LANES
from tdlab.engine.runs import BETWEEN_EPISODES, DIVERGED, PLAYING
from tdlab.envs.gym.bridge import Bridge
from tdlab.envs.simulator import Simulator
from tdlab.errors import NoFiniteAnswer
from tdlab.io.pacing import Pace
from tdlab.jit import Array, bind
from tdlab.methods import defaults
from tdlab.methods.features import MLP
from tdlab.runtime.batch import Batch
from tdlab.runtime.tracking import Truth, aim
from tdlab.studies.plan import Plan, Task
from tdlab.usercode.callbacks import hearing_ctrl_c

LARGEST_EXACT = 1_000_000  # outcomes in a model that is solved unasked
EFFORT = 0.04  # of that which solve would spend on a simulator's model
BATCH_BYTES = 4 << 20
SHORT_SLICE = 2000  # steps; runs that advance less at a time go in large batches, to spread the cost of a call
LAST_SHARE = 0.1  # of a run, for its final return
Piece = dict[str, Array]


class Stopped(Exception):
    pass


class Worker:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.stop = plan, threading.Event()
        self.truths: dict[Any, Truth | None] = {}
        self.sizes: dict[int, int] = {}  # of one run, in bytes
        self.solving = threading.Lock()

    def truth(self, setting: int) -> Truth | None:
        source, settings, _, _ = self.plan.settings[setting]
        exact, given = self.plan.exact, settings.given_policy
        given = given.tobytes() if np.ndim(given) else given
        name = id(source), settings.discount, settings.average_reward, given, aim(settings)
        with self.solving:
            if name not in self.truths:
                found = None
                if exact:
                    found = Truth(source.env, settings)
                elif exact is None and (model := _known_model(source.env)) and len(model.reward) <= LARGEST_EXACT:
                    with suppress(NoFiniteAnswer):
                        found = Truth(source.env, settings, model)
                self.truths[name] = found
        return self.truths[name]

    def do(self, tasks: list[Task]) -> list[Piece]:
        """Tasks of one setting run together. A piece has each run's `runs.*`, and each point's `curves.*`."""
        setting, seeds = tasks[0].setting, np.concatenate([task.seeds for task in tasks])
        size = self.batch_size(setting)
        parts = [self.run_batch(setting, seeds[first : first + size]) for first in range(0, len(seeds), size)]
        cuts = np.cumsum([len(task.seeds) for task in tasks[:-1]], dtype=int)
        split = {name: np.split(np.concatenate([part[name] for part in parts]), cuts) for name in parts[0]}
        return [self.finish(setting, {name: split[name][i] for name in split}) for i in range(len(tasks))]

    def finish(self, setting: int, whole: Piece) -> Piece:
        truth = self.truth(setting)
        if truth is not None:
            values = truth.start_values(whole.pop("policy"), whole.pop("tied", None))
            whole |= {"runs.start_value": values} | ({"runs.gap": truth.gap(values)} if truth.policy is None else {})
        failed = whole["runs.diverged"] | whole["runs.stuck"]
        for name, array in whole.items():
            if array.dtype.kind == "f":
                array[failed] = np.nan
            if name.startswith("curves."):
                whole[name] = _moments(array)
        return whole

    def batch_size(self, setting: int) -> int:
        source, settings, _, _ = self.plan.settings[setting]
        if not source.env.compiled or settings.solver == "lstd" or isinstance(settings.features, MLP):
            return 1
        if setting not in self.sizes:
            self.sizes[setting] = Batch(source.env, settings, [0], rows=self.plan.points).memory.size
        each = self.sizes[setting]
        most = max(BATCH_BYTES // each, LANES if each < BATCH_BYTES * 16 else 1)
        long_slices = self.plan.unit == "steps" and self.plan.marks(setting)[0] >= SHORT_SLICE
        return min(most, 2 * LANES) if long_slices else most

    def run_batch(self, setting: int, seeds: Array) -> Piece:
        plan, marks, truth = self.plan, self.plan.marks(setting), self.truth(setting)
        source, settings, _, _ = plan.settings[setting]
        by_episode = plan.unit == "episodes"
        runner = Runner(
            Batch(source.fresh(), settings, seeds, rows=len(marks) if by_episode else 1, per_row=int(marks[0])),
            self.stop,
        )
        metric: Any = (
            _metric(truth, settings.predicts, np.zeros((len(seeds), len(marks)))) if truth else metrics.NoMetric()
        )
        with runner.batch.env.drawing_from(int(seeds[0])), hearing_ctrl_c(runner.batch.callbacks):
            reward, episodes = (runner.by_episode if by_episode else runner.by_step)(marks, metric)

        batch, last = runner.batch, marks > (1 - LAST_SHARE) * marks[-1]
        if isinstance(batch.env, Bridge):
            batch.env.close()
        per = batch.episodes.limit if batch.episodes.endless else 1  # a task with no episodes is measured per step
        runs, unfinished = batch.runs, batch.runs["practising"] == 0
        played = batch.history["steps"].sum(axis=1) + unfinished * (runs["steps"] - runs["episode_began"])
        piece = {
            "runs.steps": batch.runs["steps"],
            "runs.episodes": batch.runs["episodes"] * (not batch.episodes.endless),
            "runs.mean_return": _ratio(reward.sum(axis=1), per * episodes.sum(axis=1)),
            "runs.final_return": _ratio(reward[:, last].sum(axis=1), per * episodes[:, last].sum(axis=1)),
            "runs.reward_per_step": _ratio(reward.sum(axis=1) + unfinished * runs["episode_return"], played),
            "runs.diverged": batch.runs["status"] == DIVERGED,
            "runs.stuck": runner.stuck,
            "curves.return": _ratio(reward, per * episodes),
            "timing": (reward * np.cos(marks)).sum(axis=1),  # tells apart runs that earned the same at other times
        }
        if by_episode:
            piece["curves.length"] = batch.history["steps"] / episodes
        q = batch.values() if truth or plan.tables else np.empty(0)
        if truth:
            errors = metric.readings
            piece |= {"runs.rms_error": errors[:, -1], "runs.mean_rms_error": errors.mean(axis=1)}
            piece |= {"curves.rms_error": errors, "policy": q.argmax(axis=-1)}
            piece |= {"tied": q} if truth.ties_can_loop else {}
        return piece | ({"tables": q} if plan.tables else {})


class Runner:
    """Takes a batch through its budget. Gives the total reward and the episodes between marks, as [run, mark]."""

    def __init__(self, batch: Batch, stop: threading.Event) -> None:
        self.batch, self.stop, self.pace = batch, stop, Pace(0, 0, "steps", progress=False)
        self.stuck = np.zeros(len(batch.runs), bool)

    def advance(self, most: int) -> int:
        """Returns how many steps the furthest run took."""
        if self.stop.is_set():
            raise Stopped
        self.batch.cover()
        before = self.batch.runs["steps"].copy()
        self.batch.advance(min(self.pace.steps, most))
        taken = int((self.batch.runs["steps"] - before).max())
        self.pace.lap(taken, 0)
        return taken

    def by_step(self, marks: Array, metric: Any) -> tuple[Array, Array]:
        batch, done = self.batch, 0
        read = (
            bind(metrics.read_all, metric, batch.learner, batch.runs) if isinstance(metric, metrics.RMSError) else None
        )
        reward, episodes = np.zeros((2, len(batch.runs), len(marks)))
        for point, mark in enumerate(marks.tolist()):
            while done < mark:
                done += self.advance(mark - done) or mark  # no step is taken once all have diverged
            # Taken out each time, as a difference of running totals would lose digits.
            reward[:, point], self.batch.history["reward"] = self.batch.history["reward"][:, 0], 0
            episodes[:, point] = self.batch.runs["episodes"]
            if read:
                batch.settle_weights()
                read(point)
        return reward, np.diff(episodes, prepend=0)

    def by_episode(self, marks: Array, metric: Any) -> tuple[Array, Array]:
        env = self.batch.env
        self.batch.episodes = self.batch.episodes._replace(metric=metric)
        longest = defaults.longest_episode(env, self.batch.settings.features)
        lstd = self.batch.settings.solver == "lstd"  # its weights exist only once Python has solved for them
        for point in range(len(marks)) if lstd else [len(marks) - 1]:
            self.batch.runs["last_episode"] = np.where(self.stuck, 0, marks[point])
            while self.advance(longest):
                runs = self.batch.runs
                stuck = (runs["status"] == PLAYING) & (runs["steps"] - runs["episode_began"] > longest)
                runs["status"][stuck], runs["last_episode"][stuck] = BETWEEN_EPISODES, 0
                self.stuck |= stuck
            if lstd:
                self.batch.settle_weights()
                bind(metrics.read_all, metric, self.batch.learner, self.batch.runs)(point)
        reward = self.batch.history["reward"]
        return reward, np.broadcast_to(np.diff(marks, prepend=0), reward.shape)


def _known_model(env: Any) -> Any:
    """A simulator's too, if it is exact and quickly had."""
    if isinstance(env, Simulator):
        with suppress(Exception):  # a fault in its code shows when a run meets it
            return env.find_model(EFFORT, progress=False, sampled=False)
    return env.model


def _metric(truth: Truth, predicts: bool, readings: Array) -> Any:
    given = truth.policy
    policy = policies.Greedy() if given is None else policies.Proportional(policies.Given(given, given.shape[1]))
    estimate = metrics.FromStates() if predicts else metrics.FromActions(policy)
    states = np.flatnonzero(truth.states & np.isfinite(truth.aimed.v))
    centred = truth.solution.gain is not None
    return metrics.RMSError(estimate, states, truth.aimed.v[states], centred, readings, readings.shape[1])


def _ratio(total: Array, number: Array) -> Array:
    return np.divide(total, number, out=np.full(total.shape, np.nan), where=number > 0)


def _moments(values: Array) -> Array:
    """[run, point] -> [count, mean, sum of squared deviations], leaving NaN out."""
    known = ~np.isnan(values)
    runs = known.sum(axis=0)
    mean = values.sum(axis=0, where=known) / np.maximum(runs, 1)
    return np.array([runs, mean, ((values - mean) ** 2).sum(axis=0, where=known)])
