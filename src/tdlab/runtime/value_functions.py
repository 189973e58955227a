"""The engine's parts for each kind of value function."""

import math
from typing import Any, NamedTuple

import numpy as np

from tdlab.engine.values import afterstates, encoders, linear, network
from tdlab.engine.values.ranks import RANK, Ranked, RankedTable
from tdlab.engine.values.rows import Row, Wide
from tdlab.engine.values.tables import SCAN, ActionTable, Double, ScannedTable, StateTable
from tdlab.engine.worlds.observations import Numbered, Observations
from tdlab.envs.game import Game
from tdlab.errors import InputError, count
from tdlab.jit import Array, Part, fixed
from tdlab.jit.foreign import dgemm_address
from tdlab.methods.features import MLP, Encoding, Linear
from tdlab.methods.value_functions import AFTERSTATES, LINEAR, NETWORK, TABLE, WHOLE_EPISODES
from tdlab.runtime.callbacks.features import FeatureCaller
from tdlab.runtime.callbacks.simulator import SimulatorCaller
from tdlab.runtime.layout import Layout, power_of_two

# Steps that a return may span; a longer one bootstraps from there. A waiting step may keep its features or its moves.
LONGEST_WAIT, LONGEST_CONTINUOUS_WAIT, LONGEST_GAME_WAIT = 1 << 18, 1 << 14, 1 << 12


class Built(NamedTuple):
    values: Any
    cells: tuple[int, ...]  # the shape of the weights: [copy, run, state or feature, column]
    observations: Part = Numbered()
    alpha_scale: float = 1.0
    longest_wait: int = LONGEST_WAIT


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
    wide = isinstance(layout.shape, Wide)
    return StateTable(weights, Ranked(layout.shape, blank, 0.0, -1, layout.actions) if wide else blank, layout.mask)


def _with_best_actions(layout: Layout, plain: ActionTable) -> Any:
    """The table with a record of each row's best actions, where that is quicker and can be kept true."""
    weights, masks = plain.weights, layout.masks
    if layout.settings.trace or (masks and (layout.masks_given or not layout.env.model)):
        return plain
    if isinstance(layout.shape, Wide):
        rows, ranks = weights[0] + masks.barred if masks else weights[0], np.zeros(weights.shape[1:3], RANK)
        ranks["highest"] = np.take_along_axis(rows, rows.argmax(axis=2, keepdims=True), 2)[..., 0]
        ranks["runner_up"] = np.inf
        return RankedTable(weights, plain, ranks, 0 if masks else layout.actions)
    if layout.runs > 1 or masks:
        return plain
    scans = np.zeros(layout.states, SCAN)
    scans["highest"] = highest = weights[0, 0].max(axis=1)
    scans["greedy"] = np.packbits(weights[0, 0] == highest[:, None], axis=1, bitorder="little")[:, 0]
    return ScannedTable(weights, plain, scans, (1 << layout.actions) - 1)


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
        held = 2 * features.replay if isinstance(features, MLP) else held  # an episode of one step has two observations
        slots = power_of_two((1 if settings.method.trial_limit else held) + 4)
        layout.states = slots + 1
        entries = layout.claim("encoded", (layout.runs, layout.states, encoding.encoder.width), encoders.ENTRY)
        points = layout.claim("points", (layout.runs, layout.states, dimensions))
        observations = Observations(encoding.encoder, dimensions, points, entries, slots)
        built = built._replace(observations=observations, longest_wait=wait)
    else:
        entries = encoding.encode(env.coordinates()) if encoding.entries is None else encoding.entries
    return encoding, linear.Encoded(entries, entries.shape[-1], entries.ndim == 3), built


def linear_function(layout: Layout) -> Built:
    encoding, x, built = _encoded(layout)
    weights = layout.claim("weights", built.cells, fill=_first_weights(layout, encoding))
    by_action = not layout.settings.predicts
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
    (encoding, x, built), mlp, predicts = _encoded(layout), layout.settings.features, layout.settings.predicts
    sizes = np.array([encoding.size, *mlp.hidden, 1 if predicts else layout.actions])
    layers, lengths = np.zeros(len(sizes) - 1, network.LAYER), sizes[:-1] + 1
    layers["inputs"], layers["outputs"] = sizes[:-1], sizes[1:]
    layers["first_weight"][1:] = (lengths * sizes[1:]).cumsum()[:-1]
    layers["first_input"][1:] = (lengths * mlp.batch).cumsum()[:-1]
    rng = np.random.default_rng(layout.seeds[0])
    blocks = [rng.uniform(-1, 1, (inputs + 1, outputs)) / math.sqrt(inputs) for inputs, outputs, *_ in layers.tolist()]
    blocks[-1][-1] = layout.settings.q0
    start = np.concatenate([block.ravel() for block in blocks])
    weights, inputs = layout.claim("weights", (2, len(start)), fill=start), np.ones(lengths.sum() * mlp.batch)
    outputs, blank = layout.padded(np.zeros((3, mlp.batch, 1))), Row(layout.shape, layout.padded(0.0), 0)
    net = network.Network(weights, layers, inputs, outputs, x, not predicts, blank, dgemm_address())
    return built._replace(values=net)


def positions(layout: Layout) -> Built:
    game: Any = layout.env
    settings, runs = layout.settings, layout.runs
    if is_table := isinstance(settings.features, str):
        encoder: Part = afterstates.Whole(fixed(1))
        size = count("the number of positions in a table", game.coding.size, high=2**31 - 1)
    else:
        encoder, size = settings.features.encoder(game.sizes)
    slots, scale = power_of_two(min(settings.n or 1, LONGEST_GAME_WAIT) + 3), 1 / len(encoder.width)
    layout.states, layout.columns = slots + 1, 1
    cells, ring, rules = (1, runs, size, 1), (runs, layout.states, layout.actions), game.rules
    if isinstance(game, Game):
        rules = afterstates.CalledRules(SimulatorCaller(rules, layout).part, game.responds, game.symmetric)
    points = layout.claim("points", (runs, layout.states, 1), np.int64)
    moves = layout.claim("moves", ring, afterstates.MOVE)
    move_weights = layout.claim("move_weights", (*ring, len(encoder.width)), np.int32)
    board = afterstates.Board(rules, encoder, layout.actions, points, moves, move_weights, slots, 1)
    # An n-tuple network's weights are many and only ever summed, so they are kept in single precision.
    weights = layout.claim("weights", cells, np.float64 if is_table else np.float32, settings.q0 * scale or None)
    values = afterstates.Afterstates(weights, size, board, layout.shape, layout.padded(0.0))
    return Built(values, cells, board, scale, LONGEST_GAME_WAIT)


BUILDERS = {TABLE.name: table, LINEAR.name: linear_function, NETWORK.name: neural_network, AFTERSTATES.name: positions}
