"""A small neural network, trained by Adam on remembered steps against a slower copy of itself. One run at a time."""

import math
from typing import NamedTuple

import numpy as np

from tdlab.engine.learner import Learner, bounded
from tdlab.engine.linear import Encoded
from tdlab.engine.rows import Row, stride
from tdlab.engine.runs import Step, below, learning_draws, read_step, write_step
from tdlab.engine.values import ActionTable, Roles, Unmasked
from tdlab.jit import Array, Part, Record, inline, part
from tdlab.jit.foreign import address, multiply

# A layer's weights are [inputs + 1, outputs] and its input is [sample, inputs + 1], where the extra input is always 1.
LAYER = np.dtype([("inputs", "i8"), ("outputs", "i8"), ("first_weight", "i8"), ("first_input", "i8")])
ONLINE, TARGET, NOW = range(3)  # sets of outputs; the first two are copies of the weights too


@inline
def _matrix(array: Array, first: int, row_length: int, transposed: int) -> tuple[int, int, int]:
    return address(array) + 8 * first, row_length, transposed


@part
class Network(NamedTuple):
    """Fully connected, with rectified hidden layers."""

    weights: Array  # [ONLINE or TARGET, weight]
    layers: Array
    inputs: Array  # of every layer
    outputs: Array  # [set, sample, padded action]
    x: Encoded
    by_action: bool
    blank: Row
    dgemm: int

    def roles(self, run: Record) -> Roles:
        return Roles(self, self, False)

    def value(self, run: Record, state: int, action: int) -> float:
        self.feed(run, state, 0)
        self.forward(ONLINE, 1, NOW)
        return self.outputs[self.first_output(NOW) + action * self.by_action]

    def row(self, run: Record, state: int) -> Part:
        if not self.by_action:
            return self.blank
        self.value(run, state, 0)
        return Row(self.blank.shape, self.outputs, self.first_output(NOW))

    def first_output(self, which: int) -> int:
        return which * (len(self.outputs) // 3)

    def feed(self, run: Record, state: int, sample: int) -> None:
        size = self.layers[0].inputs
        for i in range(size):
            self.inputs[sample * (size + 1) + i] = 0.0
        for k in range(self.x.width):
            entry = self.x.entry(run, state, k)
            self.inputs[sample * (size + 1) + entry.feature] += entry.amount

    def forward(self, copy: int, samples: int, into: int) -> None:
        for depth in range(len(self.layers)):
            layer, last = self.layers[depth], depth == len(self.layers) - 1
            x = _matrix(self.inputs, layer.first_input, layer.inputs + 1, 0)
            w = _matrix(self.weights, copy * (len(self.weights) // 2) + layer.first_weight, layer.outputs, 0)
            sizes = samples, layer.outputs, layer.inputs + 1
            if last:
                y = _matrix(self.outputs, self.first_output(into), stride(self.blank.shape), 0)
                multiply(self.dgemm, sizes, x, w, y)
            else:
                first = self.layers[depth + 1].first_input
                multiply(self.dgemm, sizes, x, w, _matrix(self.inputs, first, layer.outputs + 1, 0))
                for i in range(first, first + samples * (layer.outputs + 1)):
                    self.inputs[i] = max(self.inputs[i], 0.0)

    def backward(self, samples: int, errors: Array, deltas: Array, gradient: Array) -> None:
        """The gradient of sum(errors * outputs) for the latest forward pass. `deltas` is laid out like `inputs`."""
        delta = _matrix(errors, 0, stride(self.blank.shape), 0)
        for depth in range(len(self.layers) - 1, -1, -1):
            layer = self.layers[depth]
            first, length = layer.first_input, layer.inputs + 1
            into = _matrix(gradient, layer.first_weight, layer.outputs, 0)
            multiply(self.dgemm, (length, layer.outputs, samples), _matrix(self.inputs, first, length, 1), delta, into)
            if depth:
                w, earlier = (
                    _matrix(self.weights, layer.first_weight, layer.outputs, 1),
                    _matrix(deltas, first, length, 0),
                )
                multiply(self.dgemm, (samples, layer.inputs, layer.outputs), delta, w, earlier)
                for i in range(first, first + samples * length):
                    deltas[i] = deltas[i] if self.inputs[i] > 0 else 0.0
                delta = earlier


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

    def assign(self, learner: Learner, run: Record, step: Step) -> None:
        write_step(self.memory[run.steps % len(self.memory)], step)
        seen, weights, size = run.steps + 1, learner.values.weights, len(self.gradient)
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

    def find_gradient(self, learner: Learner, run: Record) -> bool:
        net, samples, shape = learner.values, len(self.samples), learner.values.blank.shape
        for i in range(samples):
            net.feed(run, self.memory[self.samples[i]].next_state, i)
        for copy in range(ONLINE if self.double else TARGET, TARGET + 1):
            net.forward(copy, samples, copy)
        for i in range(samples):
            net.feed(run, self.memory[self.samples[i]].state, i)
        net.forward(ONLINE, samples, NOW)

        # The outputs are tables whose states are the samples, so every target reads them as it would any table.
        judge = ActionTable(net.outputs, net.first_output(TARGET), shape, self.unmasked)
        q, worst, prize = Roles(judge.at_copy(0 if self.double else judge.copy), judge, self.double != 0), 0.0, 0.0
        for i in range(len(self.errors)):
            self.errors[i] = 0.0
        for i in range(samples):
            _, action, reward, _, next_action, terminated = read_step(self.memory[self.samples[i]])
            v_next = learner.v_next(q, run, Step(i, action, reward, i, next_action * net.by_action, terminated))
            cell = i * stride(shape) + action * net.by_action
            error = learner.objective.backup(run, reward, v_next) - net.outputs[net.first_output(NOW) + cell]
            self.errors[cell] = error / samples
            worst, prize = worst + abs(error), max(prize, abs(reward))
        net.backward(samples, self.errors, self.deltas, self.gradient)
        return bounded(run, prize, worst)

    def adam(self, weights: Array, run: Record, alpha: float) -> None:
        """Kingma and Ba (2015), with their constants. `run.held` counts its steps."""
        run.held += 1
        size, rate = len(self.gradient), alpha * math.sqrt(1 - 0.999 ** float(run.held)) / (1 - 0.9 ** float(run.held))
        for i in range(size):
            gradient = self.gradient[i] + 1e-100  # keeps a dead unit's moments from becoming slow subnormal numbers
            self.moments[i] = mean = 0.9 * self.moments[i] + 0.1 * gradient
            self.moments[size + i] = square = 0.999 * self.moments[size + i] + 0.001 * gradient * gradient
            weights[i] += rate * mean / (math.sqrt(square) + 1e-8)
