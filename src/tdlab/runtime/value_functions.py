"""The engine's parts for each kind of value function."""

import math
from typing import Any, NamedTuple

import numpy as np

from tdlab.engine.protocols import Mask, Shape
from tdlab.engine.values import encoders, linear, network
from tdlab.engine.values.ranks import RANK, Ranked, RankedTable
from tdlab.engine.values.rows import Narrow, Row, Scanned, Wide, stride
from tdlab.engine.values.tables import SCAN, ActionTable, AllLegal, Double, ScannedTable, StateTable
from tdlab.engine.worlds.observations import Numbered, Observations
from tdlab.errors import InputError
from tdlab.jit import Array, Part, fixed
from tdlab.methods.features import MLP, Encoding, Linear
from tdlab.methods.value_functions import WHOLE_EPISODES
from tdlab.runtime.callbacks.features import FeatureCaller
from tdlab.runtime.layout import Layout, power_of_two

# Steps that a return may span; a longer one bootstraps from there. A waiting step may keep its features.
LONGEST_WAIT, LONGEST_CONTINUOUS_WAIT = 1 << 18, 1 << 14


class Built(NamedTuple):
    values: Any
    cells: tuple[int, ...]  # the shape of the weights: [copy, run, state or feature, column]
    observations: Part = Numbered()
    alpha_scale: float = 1.0
    longest_wait: int = LONGEST_WAIT
    network: Any = None


def table(layout: Layout) -> Built:
    settings, env, shape = layout.settings, layout.env, layout.shape
    cells = 1 + settings.double, layout.runs, layout.states, layout.columns
    q0 = np.reshape(settings.q0, (-1, 1)) if settings.predicts else settings.q0
    q0 = q0 if env.mask is None else q0 * env.mask.any(1, keepdims=True)
    weights = layout.claim("weights", cells, fill=q0 if settings.predicts else layout.padded(q0))
    if settings.predicts:
        return Built(state_table(layout, weights), cells)
    tables = [ActionTable(weights, copy * weights[0].size, shape, layout.mask) for copy in range(len(weights))]
    return Built(Double(*tables) if settings.double else _with_best_actions(layout, tables[0]), cells)


def state_table(layout: Layout, weights: Array) -> StateTable:
    blank: Any = Row(layout.shape, layout.padded(0.0), 0)
    if isinstance(layout.shape, Narrow):
        every = (1 << layout.actions) - 1
        return StateTable(weights, Scanned(layout.shape, blank, 0.0, every, every), layout.mask)
    return StateTable(weights, Ranked(layout.shape, blank, 0.0, -1, layout.actions), layout.mask)


def _with_best_actions(layout: Layout, plain: ActionTable) -> Any:
    """The table with a record of each row's best actions, where that is quicker and can be kept true."""
    weights, masks, settings, every = plain.weights, layout.masks, layout.settings, (1 << layout.actions) - 1
    if isinstance(layout.shape, Wide):
        if settings.trace or (masks and (layout.masks_given or not layout.env.model)):
            return plain
        rows, ranks = weights[0] + masks.barred if masks else weights[0], np.zeros(weights.shape[1:3], RANK)
        ranks["highest"] = np.take_along_axis(rows, rows.argmax(axis=2, keepdims=True), 2)[..., 0]
        ranks["runner_up"] = np.inf
        return RankedTable(weights, plain, ranks, 0 if masks else layout.actions)
    if masks or settings.planning:
        return plain
    if layout.runs > 1 or settings.trace:
        return plain._replace(mask=AllLegal(every))
    scans = np.zeros(layout.states, SCAN)
    scans["highest"] = highest = weights[0, 0].max(axis=1)
    scans["greedy"] = np.packbits(weights[0, 0] == highest[:, None], axis=1, bitorder="little")[:, 0]
    return ScannedTable(weights, plain, scans, every)


def _encoded(layout: Layout) -> tuple[Encoding, linear.Encoded, Built]:
    """What linear features and networks share: how states are encoded, and every part but the values."""
    env, settings, features = layout.env, layout.settings, layout.settings.features
    if isinstance(features, Linear) and callable(features.x):
        encoding = FeatureCaller(layout).encoding
    elif isinstance(features, MLP) and not env.continuous and env.coordinates().shape[1] == 1:
        from scipy.sparse import eye_array

        encoding = Linear(eye_array(layout.states)).encoding()  # a state's number says nothing about its neighbours
    else:
        encoding = features.encoding()
    built = Built(
        None, (1 + settings.double, layout.runs, encoding.size, layout.columns), alpha_scale=1 / encoding.norm
    )
    if env.continuous:
        wait, dimensions = min(env.limit or LONGEST_WAIT, LONGEST_CONTINUOUS_WAIT), len(env.bounds()[0])
        held = power_of_two(min(settings.n or (wait if WHOLE_EPISODES in settings.method.needs else 1), wait))
        held = 2 * features.replay if settings.replays else held  # an episode of one step has two observations
        slots = power_of_two((1 if settings.method.trial_limit else held) + 4)
        layout.use_slots(slots)
        entries = layout.claim("encoded", (layout.runs, layout.states, encoding.encoder.width), encoders.ENTRY)
        points = layout.claim("points", (layout.runs, layout.states, dimensions))
        observations = Observations(encoding.encoder, dimensions, points, entries, slots)
        built = built._replace(observations=observations, longest_wait=wait)
    else:
        entries = encoding.encode(env.coordinates()) if encoding.entries is None else encoding.entries
    width, is_tiles = entries.shape[-1], isinstance(encoding.encoder, encoders.Tilings)
    return encoding, linear.Encoded(entries, width, entries.ndim == 3, encoding.encoder.few if is_tiles else ()), built


def linear_function(layout: Layout) -> Built:
    encoding, x, built = _encoded(layout)
    weights = layout.claim("weights", built.cells, fill=_first_weights(layout, encoding))
    by_action = fixed(not layout.settings.predicts)
    copies = [
        linear.Linear(
            weights, first, x, encoding.size, by_action, layout.shape, layout.mask, layout.padded([[0.0]] * 3)
        )
        for first in range(0, weights.size, weights[0].size)
    ]
    return built._replace(values=Double(*copies) if layout.settings.double else copies[0])


def _first_weights(layout: Layout, encoding: Encoding) -> Array | None:
    settings, size = layout.settings, encoding.size
    given, used = getattr(settings.features, "weights", None), 1 if settings.predicts else layout.actions
    if given is None and not settings.q0:
        return None
    if given is None and encoding.ones is None:
        raise InputError("q0 needs features that can represent a constant; give td.Linear its weights= instead")
    weights = np.zeros((size, layout.columns))
    try:
        start = np.asarray(settings.q0 * encoding.ones if given is None else given, float)
        weights[:, :used] = start[:, None] if start.ndim == 1 else start
    except TypeError, ValueError:
        raise InputError(f"weights must be numbers shaped ({size},) or ({size}, {used})") from None
    if not np.isfinite(weights).all():
        raise InputError("weights must be finite")
    return weights


def neural_network(layout: Layout) -> Built:
    (encoding, x, built), settings = _encoded(layout), layout.settings
    net = network_of(layout, x, encoding.size, 1 if settings.predicts else layout.actions, layout.shape, layout.mask)
    net = net._replace(by_action=not settings.predicts, rows=layout.padded([[0.0]] * 3))
    both = settings.double and not settings.replays
    return built._replace(values=Double(net, net.at_copy(net.weights[0].size)) if both else net, network=net)


def network_of(layout: Layout, x: Part, inputs: int, outputs: int, shape: Shape, mask: Mask) -> network.Network:
    mlp = layout.settings.features
    sizes, passes = np.array([inputs, *mlp.hidden, outputs]), mlp.batch or 1
    layers = np.zeros((passes, len(sizes) - 1), network.LAYER)
    layers["inputs"], layers["outputs"], lengths = sizes[:-1], sizes[1:], sizes[:-1] + 1
    layers["first_weight"][:, 1:] = (lengths * sizes[1:]).cumsum()[:-1]
    fed, units = np.tile([x.width + 1, *lengths[1:]], passes), np.tile(network.in_blocks(sizes[1:]), passes)
    layers["first_input"].flat, layers["first_unit"].flat = fed.cumsum() - fed, network.BLOCK + units.cumsum() - units
    size = int(lengths @ sizes[1:])
    is_new = "weights" not in layout.memory.earlier
    weights = layout.claim("weights", (2, network.with_room(size)), kind := np.dtype(f"f{mlp.bits // 8}"))
    if is_new:
        rng = np.random.default_rng(layout.seeds[0])
        blocks = [rng.uniform(-1, 1, (n + 1, outputs)) / math.sqrt(n) for n, outputs, *_ in layers[0].tolist()]
        blocks[-1] *= 0.1 if mlp.norm else 1.0  # normalised units are larger
        blocks[-1][-1] = layout.settings.q0 / mlp.scale
        weights[:, :size] = np.concatenate([block.ravel() for block in blocks])
    scratch = layout.memory.scratch
    work = [scratch(name, (network.BLOCK + int(units.sum()),), kind) for name in ("units", "slopes")]
    rows, firing = np.zeros((3, stride(shape))), np.zeros(fed.sum(), [("feature", "u4"), ("amount", kind)])
    form = layers, 0, len(lengths), mlp.norm, mlp.scale, True, shape, mask
    return network.Network(weights, 0, x, *form, rows, firing, *work)
