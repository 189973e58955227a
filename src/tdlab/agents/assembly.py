"""Turns settings into the engine's parts, for a batch of runs."""

import math
from typing import Any

import numpy as np

from tdlab.agents import choices
from tdlab.agents.memory import Memory
from tdlab.agents.settings import TRACES, Settings
from tdlab.engine import one_step, policies, returns, schedules, targets, traces
from tdlab.engine.learner import Learner
from tdlab.engine.ranks import RANK, Ranked, RankedTable
from tdlab.engine.rows import WIDEST, Narrow, Row, Wide, stride
from tdlab.engine.values import SCAN, ActionTable, Double, Masked, ScannedTable, StateTable, Unmasked
from tdlab.engine.witnesses import Marked, Unmarked
from tdlab.envs.base import Environment
from tdlab.jit import Array, Part, fixed

LONGEST_WAIT = 1 << 18  # steps that a return may span; a longer one bootstraps from there
MOST_REMEMBERED = 64  # outcomes of one pair, for planning
_CORRECTIONS = {
    "watkins": targets.WATKINS,
    "tree-backup": targets.TREE_BACKUP,
    "retrace": targets.RETRACE,
    "importance": targets.IMPORTANCE,
}


def power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()


def barring(legal: Array) -> Array:
    """What a mask adds to values. A state with no action is left open, so that there is always something to pick."""
    return np.where(legal | ~legal.any(axis=-1, keepdims=True), 0, -np.inf)


def capacity(env: Environment) -> int:
    """Rows for a table. One that grows is kept at most half full."""
    return power_of_two(2 * env.n_states + 1024) if env.grows else env.n_states


class Assembly:
    """For tables."""

    alpha_scale, longest_wait = 1.0, LONGEST_WAIT
    senses: Part = None

    def __init__(self, env: Environment, settings: Settings, seeds: Any, memory: Memory) -> None:
        self.env, self.settings, self.seeds, self.runs, self.memory = env, settings, seeds, len(seeds), memory
        self.link: Any = None  # to the user's code that the parts call, if any
        self.failures: list[BaseException] = []  # of that code
        self.states, self.actions = capacity(env), env.n_actions
        self.shape: Part = (
            Narrow(fixed(power_of_two(self.actions)))
            if self.actions <= WIDEST
            else Wide(fixed(WIDEST), math.ceil(self.actions / WIDEST))
        )
        self.columns = 1 if settings.predicts else stride(self.shape)
        self.cells = (1 + settings.double, self.runs, self.states, self.columns)

    def is_stale(self) -> bool:
        """Whether its parts no longer fit the environment."""
        return self.env.grows and capacity(self.env) > self.states

    def learner(self, *, masks_given: bool, witness: Part) -> Learner:
        settings, self.masks_given = self.settings, masks_given
        behaviour = self.policy(settings.behavior) if settings.predicts else self.exploration()
        if settings.trial_limit and not settings.predicts:
            behaviour = policies.Greedy()
        marks = not (self.env.model or self.env.continuous)
        return Learner(
            values=self.values(self.mask() if masks_given or self.env.masked else Unmasked()),
            behaviour=behaviour,
            target=self.target(behaviour),
            correction=self.correction(),
            objective=self.objective(),
            credit=self.credit(),
            alpha=self.schedule("alpha", settings.alpha, self.cells, self.alpha_scale),
            witness=witness,
            visited=Marked(self.memory.claim("visited", (self.runs, self.states), bool)) if marks else Unmarked(),
        )

    def padded(self, values: Any) -> Array:
        """[..., action] -> [..., padded action]"""
        row = np.full((*np.shape(values)[:-1], stride(self.shape)), -np.inf)
        row[..., : self.actions] = values
        return row

    def mask(self) -> Masked:
        fill = self.padded(0.0 if self.env.mask is None else barring(self.env.mask))
        return Masked(self.memory.claim("barred", (self.states, stride(self.shape)), fill=fill))

    def values(self, mask: Part) -> Part:
        q0, wide, masked = self.settings.q0, isinstance(self.shape, Wide), isinstance(mask, Masked)
        if self.env.mask is not None:
            q0 = q0 * self.env.mask.any(1, keepdims=True)
        weights = self.memory.claim("weights", self.cells, fill=q0 if self.settings.predicts else self.padded(q0))
        if self.settings.predicts:
            blank: Part = Row(self.shape, self.padded(0.0), 0)
            return StateTable(weights, Ranked(self.shape, blank, 0.0, -1, self.actions) if wide else blank, mask)
        tables = [ActionTable(weights, copy * weights[0].size, self.shape, mask) for copy in range(len(weights))]
        if self.settings.double:
            return Double(*tables)
        if self.settings.trace or (masked and (self.masks_given or not self.env.model)):
            return tables[0]  # rows then change in ways that a record of their best actions would not follow
        if wide:
            rows, ranks = weights[0] + mask.barred if masked else weights[0], np.zeros(weights.shape[1:3], RANK)
            ranks["highest"] = np.take_along_axis(rows, rows.argmax(axis=2, keepdims=True), 2)[..., 0]
            ranks["rest"] = np.inf
            return RankedTable(weights, tables[0], ranks, 0 if masked else self.actions)
        if self.runs > 1 or masked:
            return tables[0]
        scans = np.zeros(self.states, SCAN)
        scans["highest"] = highest = weights[0, 0].max(axis=1)
        scans["greedy"] = np.packbits(weights[0, 0] == highest[:, None], axis=1, bitorder="little")[:, 0]
        return ScannedTable(weights, tables[0], scans, (1 << self.actions) - 1)

    def schedule(self, name: str, schedule: choices.Schedule, places: tuple[int, ...], scale: float = 1.0) -> Part:
        if isinstance(schedule, float):
            return schedules.Constant(schedule * scale)
        ends = schedule.start * scale, schedule.end * scale
        if isinstance(schedule, choices.VisitDecay):
            visits = self.memory.claim(f"{name}_visits", places)
            curve = schedules.Same() if schedule.power == 1 else schedules.Power(float(schedule.power))
            return schedules.Counted(visits, *ends, self.schedule(name, schedule.scale, places), curve)
        if isinstance(schedule, choices.LinearDecay):
            rate = 1 / (schedule.steps or schedule.episodes or 1)
            return schedules.Timed(*ends, schedules.Ramp(rate), not schedule.steps)
        powers = float(schedule.factor or 1) ** np.outer(schedules.DIGIT ** np.arange(3.0), range(schedules.DIGIT))
        return schedules.Timed(*ends, schedules.Geometric(powers), schedule.per == "episode")

    def exploration(self) -> Part:
        way = self.settings.exploration
        (level,) = vars(way).values()
        level = self.schedule("exploration", level, (self.runs, self.states))
        if isinstance(way, choices.EpsilonGreedy):
            return policies.EpsilonGreedy(level)
        if isinstance(way, choices.Softmax):
            return policies.Proportional(policies.Softmax(level))
        tries = self.memory.claim("tries", (self.runs, self.states, self.actions))
        return policies.Proportional(policies.UpperBound(level, tries, self.actions))

    def policy(self, policy: Any) -> Part:
        if isinstance(policy, str):
            return policies.Greedy() if policy == "greedy" else policies.EpsilonGreedy(schedules.Constant(1.0))
        return policies.Proportional(policies.Given(np.ascontiguousarray(policy, float), self.actions))

    def target(self, behaviour: Part) -> Part:
        settings = self.settings
        pi = behaviour if settings.policy is None else self.policy(settings.policy)
        if settings.predicts:
            return targets.Predicted(pi)
        sampled = settings.method in ("sarsa", "monte-carlo") and settings.policy is None
        return targets.Sampled(pi) if sampled else targets.Expected(pi)

    def correction(self) -> targets.Correction:
        settings = self.settings
        if settings.correction:
            return targets.Correction(_CORRECTIONS[settings.correction])
        return targets.Correction(targets.SAMPLED if settings.n else targets.NONE)

    def objective(self) -> Part:
        if self.settings.beta is None or not self.settings.average_reward:
            return targets.Discounted(self.settings.gamma)
        return targets.Differential(1.0, self.schedule("beta", self.settings.beta, (self.runs,)))

    def credit(self) -> Part:
        settings, claim, pairs = self.settings, self.memory.claim, self.cells[2] * self.columns
        lam = 1.0 if settings.lam is None else settings.lam
        if settings.trial_limit:
            return one_step.NoCredit()
        if settings.method == "monte-carlo":
            last_updated = claim("last_updated", self.cells if settings.first_visit else (0,), np.int64)
            return returns.WholeEpisode(self.window(self.longest_wait), last_updated, settings.weighted)
        if settings.n:
            n = min(settings.n, self.longest_wait)
            return returns.NStep(self.window(n), n, lam)
        if settings.trace:
            z, traced = claim("traces", self.cells), claim("traced", (self.runs, pairs), np.int64)
            before = claim("values_before", (self.runs, self.actions))
            return traces.Traces(lam, TRACES.index(settings.trace), z, traced, pairs, before, self.actions)
        risky = settings.features or settings.average_reward or (settings.predicts and settings.correction)
        one = one_step.OneStep(fixed(0 if risky else 1))
        if settings.planning:
            slots = self.outcomes_to_remember()
            tried = claim("tried", (self.runs, pairs), one_step.PAIR)
            memories = claim("memories", (self.runs, self.states, self.columns, slots), one_step.MEMORY)
            return one_step.Planning(one, settings.planning, tried, memories, pairs, self.columns, slots)
        return one

    def window(self, steps: int) -> returns.Window:
        slots = power_of_two(steps)
        return returns.Window(self.memory.claim("waiting", (self.runs, slots), returns.WAITING), slots)

    def outcomes_to_remember(self) -> int:
        model = self.env.model
        if model is None:
            return MOST_REMEMBERED
        widest = np.diff(model.first[:: self.actions if self.settings.predicts else 1]).max()
        return min(int(widest), MOST_REMEMBERED)
