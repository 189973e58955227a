"""Turns settings into a learner. The method's declaration has the last word on each part."""

from typing import Any

import numpy as np

from tdlab.engine import policies, schedules, targets
from tdlab.engine.credit import dyna, gradient, n_step, one_step, replay, traces, window
from tdlab.engine.learner import Learner
from tdlab.engine.protocols import Credit, Objective, Policy, Recorder, Target
from tdlab.engine.recorders import Marked, Unmarked
from tdlab.engine.values import network
from tdlab.engine.values.tables import Unmasked
from tdlab.engine.worlds.board import TakingTurns
from tdlab.errors import InputError
from tdlab.jit import fixed
from tdlab.methods import choices
from tdlab.methods.features import MLP
from tdlab.methods.keywords import CORRECTIONS, TRACES
from tdlab.methods.value_functions import AFTERSTATES, LINEAR, NETWORK, TABLE
from tdlab.runtime import value_functions
from tdlab.runtime.games import game_values
from tdlab.runtime.layout import Layout, power_of_two

MOST_REMEMBERED, FEW_OUTCOMES = 64, 4  # of one pair, for planning
MOST_LEAST_SQUARES = 5000  # features
BUILDERS = {
    TABLE.name: value_functions.table,
    LINEAR.name: value_functions.linear_function,
    NETWORK.name: value_functions.neural_network,
    AFTERSTATES.name: game_values,
}


class Assembly(Layout):
    reads_as_stored = True  # whether a table's weights are its values

    def learner(self, recorder: Recorder) -> Learner:
        settings, method, env = self.settings, self.settings.method, self.env
        self.built = BUILDERS[settings.value_function.name](self)
        self.values = method.values(self, self.built.values)
        self.behaviour = method.behaviour(self, self.exploration() if settings.exploration else self.followed())
        marks = not (env.model or env.continuous)
        return Learner(
            values=self.values,
            behaviour=self.behaviour,
            target=method.target(self, self.target()),
            correction=self.correction(),
            objective=self.objective(),
            credit=method.credit(self),
            alpha=self.schedule("alpha", settings.alpha, self.built.cells, self.built.alpha_scale),
            recorder=recorder,
            visited=Marked(self.claim("visited", (self.runs, self.states), np.uint8)) if marks else Unmarked(),
        )

    def exploration(self) -> Policy:
        way = self.settings.exploration
        (level,) = vars(way).values()
        level = self.schedule("exploration", level, (self.runs, self.states))
        if isinstance(way, choices.EpsilonGreedy):
            return policies.EpsilonGreedy(level)
        if isinstance(way, choices.Softmax):
            return policies.Proportional(policies.Softmax(level))
        tries = self.claim("tries", (self.runs, self.states, self.actions))
        return policies.Proportional(policies.UpperBound(level, tries, self.actions))

    def followed(self) -> Policy:
        return self.policy(self.settings.behavior if self.settings.off_policy else self.settings.policy)

    def policy(self, policy: Any) -> Policy:
        if isinstance(policy, str):
            return policies.Greedy() if policy == "greedy" else policies.EpsilonGreedy(schedules.Constant(1.0))
        return policies.Proportional(policies.Given(np.ascontiguousarray(policy, float), self.actions))

    def target(self) -> Target:
        settings, pi = self.settings, self.behaviour
        if settings.off_policy:
            pi = self.policy("greedy" if settings.greedy else settings.policy)
        if settings.predicts:
            return targets.Predicted(pi)
        return targets.Sampled(pi) if settings.method.samples and not settings.off_policy else targets.Expected(pi)

    def correction(self) -> targets.Correction | targets.Uncorrected:
        name = self.settings.method.correction(self.settings)
        return targets.Uncorrected() if name in (None, "none") else targets.Correction(CORRECTIONS.index(name))

    def objective(self) -> Objective:
        settings = self.settings
        if settings.average_reward or settings.centring:
            relative = targets.Differential(settings.discount, self.schedule("beta", settings.beta, (self.runs,)))
            if not settings.centring:
                return relative
            ended, floor = self.claim("ended", (self.runs,), bool), self.claim("floor", (self.runs,))
            return targets.Centred(settings.discount, relative, ended, floor)
        if getattr(self.env, "players", 1) == 2:
            return TakingTurns(settings.gamma, self.memory["signs"])
        return targets.Discounted(settings.gamma)

    def bootstrapping(self) -> Credit:
        """The credit that the keywords ask for."""
        settings, cells = self.settings, self.built.cells
        lam, pairs = 1.0 if settings.lam is None else settings.lam, cells[2] * self.columns
        if settings.replays:
            return self.replay(settings.features)
        if settings.solver:
            return self.gradient_correction() if settings.solver == "tdc" else self.least_squares()
        if settings.n:
            n = min(settings.n, self.built.longest_wait)
            return n_step.NStep(self.window(n), n, lam, settings.method.correction(settings) is None)
        if settings.trace and self.built.network:
            return traces.Traces(lam, traces.NetworkTraces(self.gradients(self.claim, "traces")))
        if settings.trace:
            z, traced = self.claim("traces", cells), self.claim("traced", (self.runs, pairs), np.int64)
            before, kind = self.claim("values_before", (self.runs, self.actions)), TRACES.index(settings.trace)
            return traces.Traces(lam, traces.CellTraces(kind, z, traced, self.counter(), pairs, before, self.actions))
        weighted = settings.predicts and settings.off_policy
        stable = not (settings.features or settings.average_reward or settings.centring or weighted)
        one = one_step.OneStep(fixed(stable), fixed(not settings.method.is_users_code))
        if not settings.planning:
            return one
        worlds, apart = self.env.model.worlds if self.env.model else [], self.actions if settings.predicts else 1
        most = max((int(np.diff(world.first[::apart]).max()) for world in worlds), default=MOST_REMEMBERED)
        slots, certain = min(most, MOST_REMEMBERED), most == 1 and all(world.reward_noise is None for world in worlds)
        tried = self.claim("tried", (self.runs, pairs), dyna.PAIR)
        memories = self.claim("memories", (self.runs, self.states, self.columns, slots), dyna.MEMORY)
        sizes = pairs, self.columns, slots, fixed(slots if slots <= FEW_OUTCOMES else 0)
        return dyna.Planning(one, settings.planning, tried, self.counter(), memories, *sizes, certain)

    def counter(self) -> Any:
        """A count for each run, which the credit part keeps."""
        return self.claim("count", (self.runs,), np.int64)

    def window(self, steps: int) -> window.Window:
        slots = power_of_two(steps)
        ring = self.claim("waiting", (self.runs, slots), window.WAITING)
        return window.Window(ring, slots, self.claim("extent", (self.runs,), window.EXTENT))

    def gradients(self, claim: Any, name: str) -> network.Gradients:
        net = self.built.network
        inputs, total = (int(net.layers["inputs"][0, 0]),), claim(name, net.weights.shape[1:], net.weights.dtype)
        lists = claim(f"{name}_inputs", inputs, np.int64), claim(f"{name}_listed", (1,), np.int64)
        return network.Gradients(net, total, *lists, claim(f"{name}_levels", inputs))

    def replay(self, mlp: MLP) -> Credit:
        memory, batch = self.claim("replay", (mlp.replay,), window.WAITING), np.zeros(mlp.batch, window.WAITING)
        gradient, schedule = self.gradients(self.memory.scratch, "gradient"), (mlp.every, mlp.warm_up, mlp.target_every)
        adam = self.claim("moments", self.values.weights.shape, self.values.weights.dtype), self.counter()
        return replay.Replay(memory, batch, *schedule, self.settings.double, gradient, *adam)

    def gradient_correction(self) -> Credit:
        second = self.values._replace(weights=self.claim("second_weights", self.built.cells), mask=Unmasked())
        return gradient.GradientCorrection(
            second, self.schedule("beta", self.settings.beta, (), self.built.alpha_scale)
        )

    def least_squares(self) -> Credit:
        if (size := self.built.cells[2]) > MOST_LEAST_SQUARES:
            raise InputError(f"lstd takes at most {MOST_LEAST_SQUARES:,} features, and these are {size:,}")
        return gradient.LeastSquares(self.claim("lstd_a", (size, size)), self.claim("lstd_b", (size,)))
