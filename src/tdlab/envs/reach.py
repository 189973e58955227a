"""Which states can be reached from which."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array


def reached(moves: csr_array, sources: NDArray[Any]) -> NDArray[np.bool_]:
    """(states,) what can be reached from the states where `sources` is not 0. Transpose moves to go backwards."""
    moves, hub = moves.tocsr(), len(sources)
    columns = np.concatenate([moves.indices, np.flatnonzero(sources)], dtype=np.int32)
    rows = np.concatenate([moves.indptr, [len(columns)]], dtype=np.int32)
    graph = csr_array((np.ones(len(columns)), columns, rows), shape=(hub + 1, hub + 1))
    found = np.zeros(hub + 1, bool)
    found[csgraph.breadth_first_order(graph, hub, return_predecessors=False)] = True
    return found[:hub]
