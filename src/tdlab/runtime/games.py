"""The engine's parts for a game: its board, and the values of its afterstates."""

from typing import Any

import numpy as np

from tdlab.engine.values import afterstates, positions
from tdlab.engine.values.rows import Narrow
from tdlab.engine.values.tables import Unmasked
from tdlab.engine.worlds.board import Board
from tdlab.engine.worlds.requests import DESCRIBE, FIELDS, LIST
from tdlab.envs.builtin import game2048
from tdlab.envs.game import Game
from tdlab.errors import InputError, count
from tdlab.jit import Array, Part, fixed
from tdlab.methods.features import MLP
from tdlab.runtime.callbacks.game import GameCaller, record_length
from tdlab.runtime.layout import Layout, power_of_two
from tdlab.runtime.value_functions import Built, network_of

LONGEST_WAIT = 1 << 12  # steps that a return may span, each of which keeps its moves
FEW_VALUES = 16  # a network has an input for each value of a cell, if no cell has more


def game_values(layout: Layout) -> Built:
    game: Any = layout.env
    slots = power_of_two(min(layout.settings.n or 1, LONGEST_WAIT) + 3)
    layout.use_slots(slots)
    layout.columns, places = 1, (layout.runs, layout.states, layout.actions)
    board: Part
    if isinstance(game, Game):
        board, v = _own_game(layout, game, places, slots)
    else:
        terms, size = layout.settings.features.terms(game.ranges)
        v, points = _summed(layout, places, size, terms.shape[1]), layout.claim("points", (*places[:2], 1), np.int64)
        moves = layout.claim("moves", places, game2048.MOVE)
        board = game2048.Board(game.lines, game2048.by_byte(terms), v, points, moves, slots)
    values = afterstates.Afterstates(v.weights, v, board, layout.shape, layout.padded(-np.inf), np.zeros(1, np.int64))
    if isinstance(v, afterstates.Summed):
        return Built(values, v.weights.shape, board, 1 / len(v.width), LONGEST_WAIT)
    return Built(values, (1, 1, v.weights.shape[1], 1), board, 1.0, LONGEST_WAIT, v)


def _summed(layout: Layout, places: tuple[int, ...], size: int, width: int) -> afterstates.Summed:
    """An n-tuple network's weights are many and only ever summed, so they are kept in single precision."""
    kind = np.float64 if isinstance(layout.settings.features, str) else np.float32
    weights = layout.claim("weights", (1, layout.runs, size, 1), kind, layout.settings.q0 / width or None)
    claim = layout.memory.scratch if isinstance(layout.env, Game) else layout.claim
    return afterstates.Summed(weights, size, claim("move_weights", (*places, width), np.int32), fixed(width))


def _own_game(layout: Layout, game: Game, places: tuple[int, ...], slots: int) -> tuple[Board, Any]:
    features, width, sides = layout.settings.features, game.form.width, 1 + ("turn" in game.rules)
    request = DESCRIBE if isinstance(features, MLP) else LIST
    length, scratch = record_length(game, request), layout.memory.scratch
    moves = scratch("moves", (*places, length))
    if isinstance(features, MLP):
        encoder, inputs = _inputs(game, features, moves)
        v = network_of(layout, encoder, inputs, sides, Narrow(fixed(sides)), Unmasked())
    else:
        encoder, v = _looked_up(layout, game, places, sides)
    rules = GameCaller(game, layout.callbacks).part
    memory = layout.claim("points", (*places[:2], width)), layout.claim("signs", places[:2])
    work = scratch("counts", places[:2], np.int64), moves, np.zeros(2 + width)
    facts = game.responds, game.players > sides, layout.actions, width, length, slots
    return Board(rules, encoder, request, *facts, *memory, *work), v


def lows_and_sizes(game: Game) -> Array:
    """Of the values that each cell of a position takes."""
    return np.array([(cell.start, len(cell)) for cell in game.ranges or ()]).T.copy()


def _looked_up(layout: Layout, game: Game, places: tuple[int, ...], sides: int) -> tuple[Part, Any]:
    if not game.ranges:
        raise InputError("a table or an ntuple needs to know how many values each cell takes; give td.Game positions=")
    lows, sizes = lows_and_sizes(game)
    if isinstance(layout.settings.features, str):
        v = _summed(layout, places, count("the number of positions in a table", game.size, high=2**31 - 1), 1)
        strides = np.cumprod([1, *sizes[:0:-1]])[::-1].copy()
        return positions.Whole(v.cells, int(-lows @ strides), strides), v
    terms, size = layout.settings.features.terms(game.ranges)
    v = _summed(
        layout, places, count("the number of an ntuple's weights", sides * size, high=2**31 - 1), terms.shape[1]
    )
    terms = np.vstack([terms[0], terms[0] + size * (sides - 1), terms[1:]]).astype(np.int32)
    return positions.Tuples(v.cells, v.width, terms, 2 + sizes.cumsum() - sizes - lows, lows), v


def _inputs(game: Game, mlp: MLP, moves: Array) -> tuple[positions.Inputs, int]:
    low, high, units, inputs = np.array(mlp.low), np.array(mlp.high), np.zeros(0, np.int64), game.n_inputs
    if game.ranges and not game.features and max(map(len, game.ranges)) <= FEW_VALUES:
        lows, sizes = lows_and_sizes(game)
        units, inputs = sizes.cumsum() - sizes - lows, int(sizes.sum())
    where = moves.shape[-1], FIELDS + game.form.width, game.n_inputs
    return positions.Inputs(moves, *where, units, (low + high) / 2, 2 / (high - low)), inputs
