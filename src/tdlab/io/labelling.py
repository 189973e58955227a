"""Labels that may be missing, span several columns, or be shared by several logs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdlab.io.labels import as_labels, in_order
from tdlab.io.table import Table

Array = NDArray[Any]
UNKNOWN = -1  # in place of a label that is not given
NOTHING = ("NA", "NaN", "nan", "None", "null", "NULL")  # how programs write an empty cell


def read_labels(table: Table, roles: list[list[int]]) -> tuple[list[Any], Array]:
    """The labels that state and next state, say, share, and (roles, rows) indices. Several columns give tuples."""
    parts = [_one_part(table, columns) for columns in zip(*roles, strict=True)]
    if len(parts) == 1:
        return parts[0]
    whole = np.all([codes != UNKNOWN for _, codes in parts], axis=0)
    key = np.zeros(int(whole.sum()), np.int64)
    for labels, codes in parts:  # renumbered each time, so that it cannot overflow
        _, examples, key = np.unique(key * len(labels) + codes[whole], return_index=True, return_inverse=True)
    joint = np.full(whole.shape, UNKNOWN, np.int32)
    joint[whole] = key
    spelt = [[labels[code] for code in codes[whole][examples].tolist()] for labels, codes in parts]
    return list(zip(*spelt, strict=True)), joint


def shared_labels(lists: list[list[Any]]) -> tuple[list[Any], list[Array | None]]:
    """One list of labels, and for each given list the new index of each old one, or None where nothing changes."""
    if len(lists) == 1:
        return lists[0], [None]
    every = [label for labels in lists for label in labels]
    if all(isinstance(label, tuple) for label in every):
        meant = list(zip(*(as_labels(list(map(str, part))) for part in zip(*every, strict=True)), strict=True))
        labels = list(dict.fromkeys(meant))
    else:
        meant = as_labels(list(map(str, every)))
        labels = in_order(meant)
    index = {label: i for i, label in enumerate(labels)}
    pieces = np.split(np.array([index[label] for label in meant]), np.cumsum(list(map(len, lists)))[:-1])
    return labels, [np.append(piece, UNKNOWN).astype(np.int32) for piece in pieces]


def _one_part(table: Table, columns: tuple[int, ...]) -> tuple[list[Any], Array]:
    """An empty cell is UNKNOWN. So is a word such as NA, if it is never the first column's."""
    labels, codes = table.labels(*columns, empty=True)
    if type(labels[0]) is int:
        return labels, codes
    kept = [i for i, label in enumerate(labels) if label and (label not in NOTHING or (codes[0] == i).any())]
    if len(kept) == len(labels):
        return labels, codes
    meant = as_labels([labels[i] for i in kept])  # without the gaps, they may all be numbers
    index = {label: i for i, label in enumerate(in_order(meant))}
    renumbering = np.full(len(labels), UNKNOWN, np.int32)
    renumbering[kept] = [index[label] for label in meant]
    return list(index), renumbering[codes]
