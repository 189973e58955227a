"""Training a network by Adam on remembered steps, against a slower copy of itself."""

import math
from typing import Any, NamedTuple

from tdlab.engine.learner import Learner, bounded
from tdlab.engine.protocols import Roles
from tdlab.engine.runs import Step, below, learning_draws, read_step, write_step
from tdlab.engine.values.network import NOW, ONLINE, TARGET
from tdlab.engine.values.tables import ActionTable, Unmasked
from tdlab.jit import Array, Record, part


@part
class Replay(NamedTuple):
    """Every so many steps, one step of Adam down the mean squared TD error of a batch of remembered ones."""

    memory: Array
    samples: Array  # the batch's places in memory
    every: int
    warm_up: int
    target_every: int
    double: bool
    unmasked: Unmasked
    errors: Array  # [sample, padded action]
    deltas: Array
    gradient: Array
    moments: Array  # [2, weight]
    updates: Array  # [1]: how many steps Adam has taken

    def assign(self, learner: Learner, run: Record, step: Step) -> None:
        write_step(self.memory[run.steps % len(self.memory)], step)
        net: Any = learner.values
        seen, weights, size = run.steps + 1, net.weights, len(self.gradient)
        if seen >= self.warm_up and seen % self.every == 0:
            for i in range(len(self.samples)):
                self.samples[i] = below(learning_draws(run)[0], min(seen, len(self.memory)))
            if self.find_gradient(learner, run):
                self.adam(weights, run, learner.alpha.now(run, 0))
        if seen % self.target_every == 0:
            for i in range(size):
                weights[size + i] = weights[i]

    def close(self, learner: Learner, run: Record) -> None:
        pass

    def is_sound(self) -> bool:
        return bool(self.updates[0] >= 0)

    def find_gradient(self, learner: Learner, run: Record) -> bool:
        net: Any = learner.values
        samples = len(self.samples)
        for i in range(samples):
            net.feed(run, self.memory[self.samples[i]].next_state, i)
        for copy in range(ONLINE if self.double else TARGET, TARGET + 1):
            net.forward(copy, samples, copy)
        for i in range(samples):
            net.feed(run, self.memory[self.samples[i]].state, i)
        net.forward(ONLINE, samples, NOW)

        # The outputs are tables whose states are the samples, so every target reads them as it would any table.
        evaluator = ActionTable(net.outputs, net.first_output(TARGET), net.blank.shape, self.unmasked)
        q = Roles(evaluator.at_copy(0 if self.double else evaluator.copy), evaluator, self.double != 0)
        now, worst, prize = evaluator.at_copy(net.first_output(NOW)), 0.0, 0.0
        for i in range(len(self.errors)):
            self.errors[i] = 0.0
        for i in range(samples):
            _, action, reward, _, next_action, terminated = read_step(self.memory[self.samples[i]])
            step = Step(i, action * net.by_action, reward, i, next_action * net.by_action, terminated)
            error = learner.td_error(now, run, step, learner.v_next(q, run, step)).error
            self.errors[now.cell(run, i, step.action) - now.copy] = error / samples
            worst, prize = worst + abs(error), max(prize, abs(reward))
        net.backward(samples, self.errors, self.deltas, self.gradient)
        return bounded(run, prize, worst)

    def adam(self, weights: Array, run: Record, alpha: float) -> None:
        """Kingma and Ba (2015), with their constants."""
        self.updates[0] += 1
        size, t = len(self.gradient), float(self.updates[0])
        rate = alpha * math.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        for i in range(size):
            gradient = self.gradient[i] + 1e-100  # keeps a dead unit's moments from becoming slow subnormal numbers
            self.moments[i] = mean = 0.9 * self.moments[i] + 0.1 * gradient
            self.moments[size + i] = square = 0.999 * self.moments[size + i] + 0.001 * gradient * gradient
            weights[i] += rate * mean / (math.sqrt(square) + 1e-8)
