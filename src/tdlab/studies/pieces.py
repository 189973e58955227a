"""The results of some runs of one setting, and how they are put together.

A piece has `seeds`, and for each run `runs.*`, perhaps `tables`, and perhaps its own curves, `each.*`. Mean curves are
`curves.*`: the count, mean and sum of squared deviations of each block of seeds, whose first seeds are `blocks`.

Blocks are merged in a binary tree over the seeds' own numbers. So the rounding of a mean is the same however the runs
were divided among workers, resumes and extensions.
"""

import numpy as np

from tdlab.errors import InputError
from tdlab.jit import Array

Piece = dict[str, Array]


def per_run(piece: Piece) -> list[str]:
    return [name for name in piece if name != "blocks" and not name.startswith("curves.")]


def named(piece: Piece, group: str) -> Piece:
    return {name.partition(".")[2]: array for name, array in piece.items() if name.startswith(f"{group}.")}


def concatenated(pieces: list[Piece]) -> Piece:
    """What they all have."""
    if len({piece["tables"].shape[1:] for piece in pieces if "tables" in piece}) > 1:
        raise InputError("tables cannot be kept, as the environments that are drawn differ in size")
    names = [name for name in pieces[0] if all(name in piece for piece in pieces)]
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in names}


def summed(runs: Piece, keep_each: bool) -> Piece:
    """From each run's curves to those of the largest whole blocks. NaN is left out."""
    curves, order = named(runs, "each"), runs["seeds"].argsort()
    blocks, sizes = runs["seeds"][order], np.ones(len(order), np.int64)
    values = np.stack(list(curves.values()), axis=1)[order]
    known = ~np.isnan(values)
    moments = [known * 1.0, np.where(known, values, 0), np.zeros(values.shape)]
    while len(left := np.flatnonzero((blocks[:-1] ^ blocks[1:] == sizes[1:]) & (sizes[:-1] == sizes[1:]))):
        sizes[left] *= 2
        blocks, sizes, moments = np.delete(blocks, left + 1), np.delete(sizes, left + 1), _merged(moments, left)
    kept = {name: array for name, array in runs.items() if keep_each or not name.startswith("each.")}
    return kept | _as_curves(list(curves), blocks, moments)


def joined(pieces: list[Piece], seeds: Array) -> Piece:
    """One piece of one block, with its runs in the order of `seeds`."""
    whole = concatenated(pieces)
    curves, order = named(whole, "curves"), whole["blocks"].argsort()
    blocks, moments = whole["blocks"][order], list(np.stack(list(curves.values()), axis=2)[order].swapaxes(0, 1))
    while len(apart := blocks[:-1] ^ blocks[1:]):
        left = np.flatnonzero(apart >> int(apart.min()).bit_length() == 0)
        blocks, moments = np.delete(blocks, left + 1), _merged(moments, left)
    rows = whole["seeds"].argsort()[seeds.argsort().argsort()]
    return {name: whole[name][rows] for name in per_run(whole)} | _as_curves(list(curves), blocks, moments)


def _as_curves(names: list[str], blocks: Array, moments: list[Array]) -> Piece:
    stacked = np.stack(moments, axis=1)  # [block, moment, curve, point]
    return {"blocks": blocks} | {f"curves.{name}": stacked[:, :, place] for place, name in enumerate(names)}


def _merged(moments: list[Array], left: Array) -> list[Array]:
    """Each block in `left` takes in the next (Chan, Golub and LeVeque 1979)."""
    count, mean, squares = moments
    is_regular = 2 * len(left) == len(count)
    one, other = (slice(0, None, 2), slice(1, None, 2)) if is_regular else (left, left + 1)
    with np.errstate(invalid="ignore", over="ignore"):
        both, step = count[one] + count[other], mean[other] - mean[one]
        shift = step * (count[other] / np.maximum(both, 1))
        merged = [both, mean[one] + shift, squares[one] + squares[other] + step * shift * count[one]]
    if is_regular:
        return merged
    for array, new in zip(moments, merged, strict=True):
        array[left] = new
    return [np.delete(array, left + 1, axis=0) for array in moments]
