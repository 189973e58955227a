"""The engine's parts for a batch of runs that learn with features."""

import math
from typing import Any

import numpy as np

from tdlab.agents.assembly import LONGEST_WAIT, Assembly, power_of_two
from tdlab.agents.feature_link import FeatureLink
from tdlab.agents.features import MLP, Encoding, Linear
from tdlab.engine import features as encoders
from tdlab.engine import linear, network, returns, senses
from tdlab.engine.rows import Row, stride
from tdlab.engine.values import Double, Unmasked
from tdlab.errors import InputError
from tdlab.jit import Array, Part
from tdlab.jit.foreign import dgemm_address

LONGEST_CONTINUOUS_WAIT = 1 << 14  # each waiting step keeps its features
MOST_LEAST_SQUARES = 5000  # features


class Approximation(Assembly):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        env, features, claim = self.env, self.settings.features, self.memory.claim
        self.encoding = self.encoding_of(features)
        self.senses: Part = senses.Numbered()
        if env.continuous:
            self.longest_wait = min(env.limit or LONGEST_WAIT, LONGEST_CONTINUOUS_WAIT)
            slots = power_of_two(self.steps_held() + 4)
            self.states, dimensions = slots + 1, len(env.bounds()[0])
            entries = claim("encoded", (self.runs, self.states, self.encoding.encoder.width), encoders.ENTRY)
            points = claim("points", (self.runs, self.states, dimensions))
            self.senses = senses.Senses(self.encoding.encoder, dimensions, points, entries, slots)
        else:
            entries = self.encoding.entries
            entries = self.encoding.encode(env.coordinates()) if entries is None else entries
        self.x = linear.Encoded(entries, entries.shape[-1], env.continuous)
        self.cells = (1 + self.settings.double, self.runs, self.encoding.size, self.columns)
        self.alpha_scale = 1 / self.encoding.norm

    def encoding_of(self, features: Any) -> Encoding:
        if isinstance(features, Linear) and callable(features.x):
            return self.computed(features)
        if isinstance(features, MLP) and not self.env.continuous and self.env.coordinates().shape[1] == 1:
            from scipy.sparse import eye_array

            return Linear(eye_array(self.states)).encoding()  # a state's number says nothing about its neighbours
        return features.encoding()

    def computed(self, features: Linear) -> Encoding:
        low, high = (np.where(abs(bound) < 1e30, bound, np.sign(bound)) for bound in self.env.bounds())
        points = np.random.default_rng(0).uniform(low, high, (100, len(low)))
        sample = Linear([features.x(point) for point in points]).matrix(len(points))
        self.link = FeatureLink(
            features, len(low), sample.shape[1], lambda: self.memory["runs"]["last_episode"].fill(-1)
        )
        self.failures = self.link.errors
        return features.described(self.link.encoder, sample)

    def is_stale(self) -> bool:
        return super().is_stale() or (self.link is not None and self.link.refresh() is not self.link.twin)

    def steps_held(self) -> int:
        """How far back credit may reach for an observation."""
        settings = self.settings
        if settings.trial_limit:
            return 1
        if isinstance(settings.features, MLP):
            return 2 * settings.features.replay  # each step may be a whole episode, with two observations
        return power_of_two(
            min(settings.n or (LONGEST_WAIT if settings.method == "monte-carlo" else 1), self.longest_wait)
        )

    def values(self, mask: Part) -> Part:
        if isinstance(self.settings.features, MLP):
            return self.network(self.settings.features)
        weights = self.memory.claim("weights", self.cells, fill=self.initial_weights())
        copies = [self.linear(weights, copy * weights[0].size, mask) for copy in range(len(weights))]
        return Double(*copies) if self.settings.double else copies[0]

    def linear(self, weights: Array, copy: int, mask: Part) -> linear.Linear:
        rows = self.padded(np.zeros((3, 1)))
        return linear.Linear(
            weights, copy, self.x, self.encoding.size, not self.settings.predicts, self.shape, mask, rows
        )

    def initial_weights(self) -> Array | None:
        settings, size = self.settings, self.encoding.size
        given, used = getattr(settings.features, "weights", None), 1 if settings.predicts else self.actions
        if given is None and not settings.q0:
            return None
        if given is None and self.encoding.ones is None:
            raise InputError("q0 needs features that can represent a constant; give td.Linear its weights= instead")
        weights = np.zeros((size, self.columns))
        try:
            start = np.asarray(settings.q0 * self.encoding.ones if given is None else given, float)
            weights[:, :used] = start[:, None] if start.ndim == 1 else start
        except (TypeError, ValueError):
            raise InputError(f"weights must be numbers shaped ({size},) or ({size}, {used})") from None
        if not np.isfinite(weights).all():
            raise InputError("weights must be finite")
        return weights

    def network(self, mlp: MLP) -> network.Network:
        sizes = np.array([self.encoding.size, *mlp.hidden, 1 if self.settings.predicts else self.actions])
        layers, lengths = np.zeros(len(sizes) - 1, network.LAYER), sizes[:-1] + 1
        layers["inputs"], layers["outputs"] = sizes[:-1], sizes[1:]
        layers["first_weight"][1:] = (lengths * sizes[1:]).cumsum()[:-1]
        layers["first_input"][1:] = (lengths * mlp.batch).cumsum()[:-1]
        rng, blocks = np.random.default_rng(self.seeds[0]), []
        for inputs, outputs, _, _ in layers.tolist():
            blocks.append(rng.uniform(-1, 1, (inputs + 1, outputs)) / math.sqrt(inputs))
        blocks[-1][-1] = self.settings.q0
        start = np.concatenate([block.ravel() for block in blocks])
        weights = self.memory.claim("weights", (2, len(start)), fill=start)
        outputs, blank = self.padded(np.zeros((3, mlp.batch, 1))), Row(self.shape, self.padded(0.0), 0)
        inputs = np.ones(lengths.sum() * mlp.batch)
        self.net = network.Network(
            weights, layers, inputs, outputs, self.x, not self.settings.predicts, blank, dgemm_address()
        )
        return self.net

    def credit(self) -> Part:
        settings, claim, size = self.settings, self.memory.claim, self.encoding.size
        if settings.trial_limit:
            return super().credit()
        if isinstance(mlp := settings.features, MLP):
            memory, weights = claim("replay", (mlp.replay,), returns.WAITING), self.net.weights
            work = np.zeros(mlp.batch * stride(self.shape)), np.zeros(len(self.net.inputs)), np.zeros(weights.shape[1])
            schedule = np.zeros(mlp.batch, np.int64), mlp.every, mlp.warm_up, mlp.target_every
            return network.Replay(
                memory, *schedule, settings.double, Unmasked(), *work, claim("moments", weights.shape)
            )
        if settings.solver == "tdc":
            assert settings.beta is not None
            second = self.linear(claim("second_weights", self.cells), 0, Unmasked())
            return linear.GradientCorrection(second, self.schedule("beta", settings.beta, (), self.alpha_scale))
        if settings.solver == "lstd":
            if size > MOST_LEAST_SQUARES:
                raise InputError(f"lstd takes at most {MOST_LEAST_SQUARES:,} features, and these are {size:,}")
            return linear.LeastSquares(claim("lstd_a", (size, size)), claim("lstd_b", (size,)))
        return super().credit()


def solve_least_squares(a: Array, b: Array) -> Array:
    """The shortest w with A w = b. Features that overlap, as tiles do, leave many."""
    used, weights = np.flatnonzero(a.any(axis=1)), np.zeros(len(b))
    weights[used] = np.linalg.lstsq(a[np.ix_(used, used)], b[used], rcond=1e-10)[0]
    return weights
