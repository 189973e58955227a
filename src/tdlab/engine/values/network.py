"""A small neural network, for one run at a time."""

from typing import NamedTuple

import numpy as np

from tdlab.engine.protocols import ActionValues, Roles
from tdlab.engine.values.linear import Encoded
from tdlab.engine.values.rows import Row, stride
from tdlab.jit import Array, Record, inline, part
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

    def row(self, run: Record, state: int) -> ActionValues:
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
