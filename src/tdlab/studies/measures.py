"""What a sweep measures of each run."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tdlab.engine import metrics, policies
from tdlab.engine.recorders import Unseen
from tdlab.engine.runs import DIVERGED
from tdlab.envs.base import Environment
from tdlab.errors import InputError, one_of
from tdlab.jit import Array
from tdlab.methods.method import Settings
from tdlab.runtime.batch import Batch
from tdlab.runtime.tracking import Truth
from tdlab.studies.pieces import Piece
from tdlab.studies.runner import Stretches

# Each of these needs a look at every step, so it is taken only on request.
ON_REQUEST = {name: name for name in ("regret", "discounted_return", "weighted_error")}
ON_REQUEST["mean_weighted_error"] = "weighted_error"
LOWER_IS_BETTER = ("rms_error", "mean_rms_error", "weighted_error", "mean_weighted_error", "gap", "regret", "steps")
METRICS = ("mean_return", "final_return", "discounted_return", "total_reward", "reward_per_step", "start_value")
METRICS = (*METRICS, "episodes", *LOWER_IS_BETTER)  # type: ignore[assignment]
COLUMNS = {*METRICS, "setting", "method", "env", "seed", "step", "episode", "return", "length", "diverged", "stuck"}
COLUMNS |= {"runs", "mean", "low", "high", "fresh", "other", "pairs", "better", "distinct", "infinite", "unscored"}
LAST_SHARE = 0.1  # of a run, for its final return
OVERDUE = 2  # times a run's mean length of an episode
_NONE = np.zeros(0)


def wanted(measures: Any) -> dict[str, Any]:
    """By name: the user's function, or None for a built-in measure that is taken on request."""
    listed = measures if isinstance(measures, list | tuple) else [] if measures is None else [measures]
    found: dict[str, Any] = {}
    for each in listed:
        if not (callable(each) or isinstance(each, Mapping)):
            found |= {ON_REQUEST[each]: None} if one_of("measure", each, METRICS) in ON_REQUEST else {}
            continue
        for name, function in each.items() if isinstance(each, Mapping) else [(getattr(each, "__name__", ""), each)]:
            if not (callable(function) and isinstance(name, str) and name not in ("", "<lambda>")):
                raise InputError("your own measures are named functions of an agent, as in {'name': function}")
            if name in COLUMNS or name in found:
                raise InputError(f"a measure cannot be called {name}, which is a column already")
            found[name] = function
    return found


class Exact:
    """The true values of each world that is ever in force, as the engine reads them."""

    def __init__(self, env: Environment, settings: Settings, model: Any = None) -> None:
        worlds = env.model.worlds if env.changes else [env]
        self.truths = [Truth(world, settings, None if env.changes else model) for world in worlds]
        self.changes = np.array(env.changes, np.int64)
        values = np.array([np.where(t.states & np.isfinite(t.aimed.v), t.aimed.v, np.nan) for t in self.truths])
        self.states = np.flatnonzero(~np.isnan(values).all(axis=0))
        self.values = np.ascontiguousarray(values[:, self.states])
        self.has_ties = any(truth.ties_can_loop for truth in self.truths)

    def shortfalls(self) -> Array:
        """[world, state, action]: v*(s) - q*(s, a). It is 0 where every action loses without bound."""
        with np.errstate(invalid="ignore"):
            return np.array([np.fmax(t.solution.q.max(axis=1, keepdims=True) - t.solution.q, 0) for t in self.truths])

    def error(self, predicts: bool, visits: Array, readings: Array) -> metrics.RMSError:
        given, centred = self.truths[0].policy, self.truths[0].solution.gain is not None
        policy = policies.Greedy() if given is None else policies.Proportional(policies.Given(given, given.shape[1]))
        estimate = metrics.FromStates() if predicts else metrics.FromActions(policy)
        truth = self.states, self.values, self.changes
        return metrics.RMSError(estimate, *truth, visits, centred, readings, readings.shape[1])

    def scores(self, policy: Array, tied: Array | None, steps: Array) -> Piece:
        """Of each run's final policy, in the world that was then in force."""
        phases, (values, gaps) = self.changes.searchsorted(steps), np.zeros((2, len(steps)))
        for phase in np.unique(phases):
            truth, runs = self.truths[phase], phases == phase
            values[runs] = truth.start_values(policy[runs], None if tied is None else tied[runs])
            gaps[runs] = truth.gap(values[runs])
        return {"runs.start_value": values} | ({"runs.gap": gaps} if self.truths[0].policy is None else {})


class Measuring:
    """The recorder and the metric for one batch, and the results that they give."""

    def __init__(self, env: Environment, settings: Settings, exact: Exact | None, asked: Any, shape: Any) -> None:
        """`shape` is that of a curve for each run."""
        self.asked, self.errors = {*asked} & {*ON_REQUEST}, dict[str, Array]()
        for name in sorted(self.asked - {"discounted_return"}) if exact is None else ():
            raise InputError(f"{name} needs the exact values of {env.name}; if it has a model, pass exact=True")
        if "regret" in self.asked and settings.given_policy is not None:
            raise InputError("regret is for control, and this learns the values of a given policy")
        self.recorder: Any = Unseen()
        parts: list[Any] = []
        visits = np.zeros((shape[0], env.n_states)) if "weighted_error" in self.asked else _NONE
        for name, weights in {"rms_error": _NONE, "weighted_error": visits}.items():
            if exact and (name == "rms_error" or name in self.asked):
                parts.append(exact.error(settings.predicts, weights, self.errors.setdefault(name, np.zeros(shape))))
        if self.asked:
            shortfalls = exact.shortfalls() if exact and "regret" in self.asked else _NONE
            where = env.n_states * env.n_actions if exact else 0, env.n_actions, np.array(env.changes, np.int64)
            sums, readings = np.zeros(shape[0], metrics.SUMS), np.zeros(shape, metrics.SUMS)
            self.recorder = metrics.Tally(sums, settings.discount, shortfalls, *where, visits, readings, shape[1])
            parts.append(self.recorder)
        self.metric = parts.pop() if parts else metrics.NoMetric()
        for part in parts:
            self.metric = metrics.Both(part, self.metric)

    def results(self, batch: Batch, stretches: Stretches, marks: Array, by_episode: bool) -> Piece:
        (reward, episodes, so_far, elapsed), endless = stretches, batch.episodes.endless
        per = batch.episodes.limit if endless else 1  # a task with no episodes is measured per step
        last, ended = int((marks <= (1 - LAST_SHARE) * marks[-1]).sum()), episodes.sum(axis=1)
        finished, totals = batch.history["steps"].sum(axis=1), reward.cumsum(axis=1) + so_far
        overdue = elapsed[:, -1] * ended >= OVERDUE * finished * (not endless) + (ended > 0)
        stretched = per / np.maximum(elapsed[:, -1], 1) if endless else 1
        unfinished = np.where(overdue, so_far[:, -1] * stretched, np.nan)
        piece = {
            "runs.steps": batch.runs["steps"],
            "runs.episodes": batch.runs["episodes"] * (not endless),
            "runs.mean_return": _ratio(reward.cumsum(axis=1)[:, -1], per * ended),
            "runs.final_return": _ratio(reward[:, last:].cumsum(axis=1)[:, -1], per * episodes[:, last:].sum(axis=1)),
            "runs.reward_per_step": _ratio(totals[:, -1], finished + elapsed[:, -1]),
            "runs.total_reward": totals[:, -1],
            "runs.diverged": batch.runs["status"] == DIVERGED,
            "each.return": _per_episode(reward, episodes, so_far, unfinished) / per,
            "each.total_reward": totals,
            "timing": (reward * np.cos(marks)).sum(axis=1),  # tells apart runs that earned the same at other times
        }
        if by_episode:
            piece["each.length"] = batch.history["steps"] / episodes
        for name, errors in self.errors.items():
            piece |= {f"runs.{name}": errors[:, -1], f"runs.mean_{name}": errors.mean(axis=1), f"each.{name}": errors}
        if "regret" in self.asked:
            regret = self.recorder.readings["regret"]
            piece |= {"runs.regret": regret[:, -1], "each.regret": regret}
        if "discounted_return" in self.asked:
            sums = self.recorder.readings
            so_far = np.where(elapsed > 0, sums["latest"], 0)
            totals = sums["finished"] + (sums["latest"] - so_far)
            unfinished = np.where(overdue & ~(endless & (ended > 0)), so_far[:, -1], np.nan)
            curve = _per_episode(np.diff(totals, prepend=0), episodes, so_far, unfinished)
            piece |= {"runs.discounted_return": _ratio(totals[:, -1], ended), "each.discounted_return": curve}
        return piece


def _per_episode(reward: Array, episodes: Array, so_far: Array, unfinished: Array) -> Array:
    """[run, point]: the mean return of each stretch. One in which no episode ends takes that of the episode under way.

    If that one never ends, it counts as `unfinished`, or where that is NaN, as the latest stretch did.
    """
    means, ended, points = _ratio(reward, episodes), episodes > 0, np.arange(reward.shape[1])
    if ended.all():
        return means
    brought = np.pad(so_far[:, :-1], [(0, 0), (1, 0)])
    first = brought + _ratio(reward - brought, episodes)  # exact, unless others end in the same stretch
    latest = means[np.arange(len(means)), np.where(ended, points, 0).max(axis=1)]
    returns = np.column_stack([first, np.where(np.isnan(unfinished), latest, unfinished)])
    next_end = np.minimum.accumulate(np.where(ended, points, len(points))[:, ::-1], axis=1)[:, ::-1]
    return np.where(ended, means, np.take_along_axis(returns, next_end, 1))


def _ratio(total: Array, number: Array) -> Array:
    return np.divide(total, number, out=np.full(total.shape, np.nan), where=number > 0)
