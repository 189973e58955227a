"""Training a network by Adam on remembered steps, against a slower copy of itself."""

import math
from typing import NamedTuple

from tdlab.engine.learner import Learner, bounded
from tdlab.engine.protocols import Roles
from tdlab.engine.runs import Step, below, learning_draws, read_step, write_step
from tdlab.engine.values.network import Gradients
from tdlab.jit import Array, Record, part
from tdlab.jit.vectors import prefetch

TINY = 1e-30  # keeps a dead unit's moments from becoming subnormal numbers, which are slow


@part
class Replay(NamedTuple):
    """Every so many steps, one step of Adam down the mean squared TD error of a batch of remembered ones."""

    memory: Array
    samples: Array  # the batch
    every: int
    warm_up: int
    target_every: int
    double: bool
    gradient: Gradients
    moments: Array  # [2, weight]
    updates: Array  # [1]: how many steps Adam has taken

    def assign(self, learner: Learner, run: Record, step: Step) -> None:
        write_step(self.memory[run.steps % len(self.memory)], step)
        seen, weights, size = run.steps + 1, self.gradient.net.weights, len(self.gradient.total)
        if seen >= self.warm_up and seen % self.every == 0 and self.find_gradient(learner, run, seen):
            self.adam(weights, learner.alpha.now(run, 0))
        if seen % self.target_every == 0:
            for i in range(size):
                weights[size + i] = weights[i]

    def close(self, learner: Learner, run: Record) -> None:
        pass

    def is_sound(self) -> bool:
        return bool(self.updates[0] >= 0)

    def find_gradient(self, learner: Learner, run: Record, seen: int) -> bool:
        net, size = self.gradient.net, len(self.samples)
        target = net.at_copy(len(self.gradient.total))
        q = Roles(net.at_copy(0 if self.double else target.copy), target, self.double != 0)
        worst, prize, estimate, error = 0.0, 0.0, 0.0, 0.0
        # Each loop reads one large array, which then stays in the CPU's cache.
        for i in range(size):
            step = read_step(self.memory[below(learning_draws(run)[0], min(seen, len(self.memory)))])
            write_step(self.samples[i], step)
            prefetch(net.x.entries, step.state * net.x.width)
            prefetch(net.x.entries, step.next_state * net.x.width)
        for i in range(size):
            self.samples[i].v_next = learner.v_next(q, run, read_step(self.samples[i]))
        for i in range(size):
            step, own = read_step(self.samples[i]), net.at_pass(0, i)
            weight = learner.own_weight(run, step, learner.correction.mu(learner, run, step)) / size
            backup = learner.td_error(own, run, step, self.samples[i].v_next)
            own.backward(own.output(run, step.state, step.action))
            self.samples[i].weight = weight * backup.error
            estimate, error = estimate + backup.estimate / size, error + weight * backup.error
            worst, prize = worst + abs(backup.error), max(prize, abs(step.reward))
        self.gradient.clear()
        for i in range(size):
            output = net.output(run, self.samples[i].state, self.samples[i].action)
            self.gradient.accumulate(net.at_pass(0, i), output, self.samples[i].weight / net.scale)
        learner.objective.update_average(run, estimate, error)
        return bounded(run, prize, worst)

    def adam(self, weights: Array, alpha: float) -> None:
        """Kingma and Ba (2015), with their constants. The weights of inputs that were all 0 are left as they are."""
        self.updates[0] += 1
        size, t = len(self.gradient.total), float(self.updates[0])
        rate = alpha * math.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        for k in range(self.gradient.stretches()):
            for i in self.gradient.stretch(k):
                gradient = self.gradient.total[i]
                self.moments[i] = mean = 0.9 * self.moments[i] + 0.1 * gradient + TINY
                self.moments[size + i] = square = 0.999 * self.moments[size + i] + 0.001 * gradient * gradient + TINY
                weights[i] += rate * mean / (math.sqrt(square) + 1e-8)
