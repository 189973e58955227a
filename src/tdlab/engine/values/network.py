"""A small neural network, for one run at a time. Only the inputs and units that are not 0 cost any work."""

import math
from typing import Any, NamedTuple

import numpy as np

from tdlab.engine.protocols import ActionValues, Mask, Roles, Shape
from tdlab.engine.values.rows import WIDEST, Row, stride
from tdlab.jit import Array, Fixed, Part, Record, Vector, fixed, part
from tdlab.jit.vectors import at_least, bit_count, fused, load, store, summed, widened

# A layer's weights are [inputs + 1, outputs], where the extra input is always 1. The latest pass leaves its nonzero
# inputs in `firing`, from `first_input` to `last_input`, and its outputs in `units`, padded to whole blocks.
_PLACES = "inputs", "outputs", "first_weight", "first_input", "last_input", "first_unit"
LAYER = np.dtype([*((name, "i8") for name in _PLACES), ("mean", "f8"), ("gain", "f8")])
BLOCK = 32  # units that are worked out together. A block may run past a row's end, so the weights are padded too
_BLOCK = fixed(BLOCK)


def in_blocks(units: Any) -> Any:
    return units + -units % BLOCK


def with_room(weights: int) -> int:
    return in_blocks(weights + BLOCK)


@part
class Network(NamedTuple):
    """Fully connected, with rectified hidden layers. Its outputs are the values in units of `scale`."""

    weights: Array  # [copy, weight]
    copy: int  # where this copy begins
    x: Part
    layers: Array  # [pass, layer]: each sample of a batch has room for a pass of its own
    first_layer: int  # of this pass
    depth: int
    normalised: bool  # whether each hidden layer is first brought to mean 0 and variance 1 (Ba and others 2016)
    scale: float
    by_action: bool
    shape: Shape
    mask: Mask
    rows: Array  # [3, padded action]: a blank one, then room for each copy's latest
    firing: Array
    units: Array  # after a block of zeros
    slopes: Array  # of one output, with respect to each of `units`

    def roles(self, run: Record) -> Roles:
        return Roles(self, self, False)

    def cell(self, run: Record, state: int, action: int) -> int:
        return 0  # step sizes do not go by cell

    def value(self, run: Record, state: int, action: int) -> float:
        return self.rows[self.forward(run, state) + self.output(run, state, action)]

    def row(self, run: Record, state: int) -> ActionValues:
        return self.mask.restrict(Row(self.shape, self.rows, self.forward(run, state) if self.by_action else 0), state)

    def add(self, run: Record, state: int, action: int, amount: float) -> None:
        step = amount * self.unit_step(run, state, action)
        self.spread(self.weights, self.copy, self.output(run, state, action), step)

    def unit_step(self, run: Record, state: int, action: int) -> float:
        """Find the output's gradient g. Returns the multiple of it that raises Q(s, a) by about 1: 1 / (scale g . g).

        With that, alpha means what it does for a table, and no step goes far past its target.
        """
        self.forward(run, state)
        self.backward(self.output(run, state, action))
        total = 0.0
        for depth in range(self.depth):
            layer, inputs = self.layers[self.first_layer + depth], 0.0
            for k in range(layer.first_input, layer.last_input):
                inputs += self.firing[k].amount ** 2
            is_last = depth == self.depth - 1
            total += inputs * (1.0 if is_last else self.along(layer, self.slopes, layer.first_unit))
        return 1 / (self.scale * total)

    def output(self, run: Record, state: int, action: int) -> int:
        return action * self.by_action

    def at_copy(self, copy: int) -> Part:
        return self.at_pass(copy, 0)

    def at_pass(self, copy: int, sample: int) -> Part:
        n = self
        return Network(
            n.weights, copy, n.x, n.layers, sample * n.depth, n.depth, n.normalised, n.scale, n.by_action, n.shape,
            n.mask, n.rows, n.firing, n.units, n.slopes,
        )  # fmt: skip

    def forward(self, run: Record, state: int) -> int:
        """Returns where in `rows` it left the values."""
        last = self.layers[self.first_layer].first_input
        for k in range(self.x.width):
            entry = self.x.entry(run, state, k)
            self.firing[last].feature, self.firing[last].amount = entry.feature, entry.amount
            last += entry.amount != 0
        for depth in range(self.depth):
            layer = self.layers[self.first_layer + depth]
            self.firing[last].feature, self.firing[last].amount, layer.last_input = layer.inputs, 1.0, last + 1
            if depth < self.depth - 1:
                for j in range(0, layer.outputs, BLOCK):
                    store(self.units, layer.first_unit + j, self.weighted(layer, j, _BLOCK))
                last = self.rectify(layer, self.layers[self.first_layer + depth + 1].first_input)
        first, width = stride(self.shape) * (2 if self.copy else 1), self.shape.width
        for j in range(0, layer.outputs, WIDEST):
            outputs = widened(self.weighted(layer, j, width))
            store(self.rows, first + j, fused(load(self.rows, j, width), outputs, self.scale))
        return first

    def weighted(self, layer: Record, j: int, width: Fixed) -> Vector:
        """x W, from output j on."""
        total, first, outputs = load(self.units, 0, width), self.copy + layer.first_weight + j, layer.outputs
        for k in range(layer.first_input, layer.last_input):
            x = self.firing[k]
            total = fused(total, load(self.weights, first + x.feature * outputs, width), x.amount)
        return total

    def rectify(self, layer: Record, last: int) -> int:
        """List the units that are above 0, as the next layer's inputs."""
        first, size, mean, gain = layer.first_unit, layer.outputs, 0.0, 1.0
        if self.normalised:
            for j in range(size, size + -size % BLOCK):
                self.units[first + j] = 0.0
            sums = squares = load(self.units, 0, _BLOCK)
            for j in range(first, first + size, BLOCK):
                block = load(self.units, j, _BLOCK)
                sums, squares = fused(sums, block, 1.0), fused(squares, block, block)
            mean = summed(sums) / size
            gain = 1 / math.sqrt(abs(summed(squares) / size - mean * mean) + 1e-5)
            layer.mean, layer.gain = mean, gain
        for j in range(0, size, BLOCK):
            above = at_least(load(self.units, first + j, _BLOCK), mean + 1e-30) & (1 << min(size - j, BLOCK)) - 1
            while above:
                unit = j + bit_count(~above & above - 1)
                self.firing[last].feature, self.firing[last].amount = unit, (self.units[first + unit] - mean) * gain
                last, above = last + 1, above & above - 1
        return last

    def backward(self, output: int) -> None:
        """Fill `slopes`, for this output in the latest pass."""
        for depth in range(self.depth - 2, -1, -1):
            layer, above = self.layers[self.first_layer + depth], self.layers[self.first_layer + depth + 1]
            first, size, mean, overlap = layer.first_unit, layer.outputs, 0.0, 0.0
            for j in range(first, first + size, BLOCK):
                store(self.slopes, j, load(self.units, 0, _BLOCK))
            for k in range(above.first_input, above.last_input - 1):
                y = self.firing[k]
                row = self.copy + above.first_weight + y.feature * above.outputs
                slope = self.weights[row + output] if depth == self.depth - 2 else self.along(above, self.weights, row)
                self.slopes[first + y.feature], mean, overlap = slope, mean + slope, overlap + slope * y.amount
            if self.normalised:  # each unit moves the mean and the variance too
                centre, gain, mean, overlap = layer.mean, layer.gain, mean / size, overlap / size
                for j in range(first, first + size):
                    self.slopes[j] = gain * (self.slopes[j] - mean - (self.units[j] - centre) * gain * overlap)

    def along(self, layer: Record, array: Array, first: int) -> float:
        """The dot product of a layer's slopes with the row of `array` that begins at `first`."""
        total = load(self.units, 0, _BLOCK)
        for j in range(0, layer.outputs, BLOCK):
            total = fused(total, load(array, first + j, _BLOCK), load(self.slopes, layer.first_unit + j, _BLOCK))
        return summed(total)

    def spread(self, into: Array, first: int, output: int, amount: float) -> None:
        """into[first:] += amount * the gradient that the latest backward pass found."""
        for depth in range(self.depth - 1):
            layer = self.layers[self.first_layer + depth]
            size = layer.outputs
            for j in range(0, size, BLOCK):
                slopes, column = load(self.slopes, layer.first_unit + j, _BLOCK), first + layer.first_weight + j
                for k in range(layer.first_input, layer.last_input):
                    at = column + self.firing[k].feature * size
                    store(into, at, fused(load(into, at, _BLOCK), slopes, amount * self.firing[k].amount))
        layer = self.layers[self.first_layer + self.depth - 1]
        column, size = first + layer.first_weight + output, layer.outputs
        for k in range(layer.first_input, layer.last_input):
            into[column + self.firing[k].feature * size] += amount * self.firing[k].amount


@part
class Gradients(NamedTuple):
    """A sum of a network's gradients. It lists the inputs that have a part in it, so that the others cost nothing."""

    net: Network
    total: Array  # [weight]
    inputs: Array
    listed: Array  # [1]: how many of those there are
    levels: Array  # [input]: 1 when it was last fed, for the caller to lower; 0 if it is not listed

    def accumulate(self, net: Network, output: int, amount: float) -> None:
        """Add the gradient that this pass of the network found."""
        net.spread(self.total, 0, output, amount)
        for k in range(net.layers[net.first_layer].first_input, net.layers[net.first_layer].last_input - 1):
            feature = net.firing[k].feature
            if not self.levels[feature]:
                self.inputs[self.listed[0]] = feature
                self.listed[0] += 1
            self.levels[feature] = 1.0

    def stretches(self) -> int:
        return self.listed[0] + 1

    def stretch(self, k: int) -> range:
        """The weights of each listed input, and last all those that follow the inputs'."""
        size = self.net.layers[0].outputs
        if k < self.listed[0]:
            return range(self.inputs[k] * size, (self.inputs[k] + 1) * size)
        return range(len(self.levels) * size, len(self.total))

    def lower(self, factor: float, floor: float) -> None:
        """Scale the levels. An input whose level is then at the floor or below is dropped from the sum."""
        kept = 0
        for k in range(self.listed[0]):
            feature = self.inputs[k]
            self.levels[feature] *= factor
            if self.levels[feature] > floor:
                self.inputs[kept], kept = feature, kept + 1
            else:
                self.levels[feature] = 0.0
                for i in self.stretch(k):
                    self.total[i] = 0.0
        self.listed[0] = kept

    def clear(self) -> None:
        self.lower(0.0, 0.0)
        for i in self.stretch(0):
            self.total[i] = 0.0
