"""Questions that depend only on which moves are possible, and so have answers free of rounding."""

import numpy as np
from scipy.sparse import csgraph, csr_array

from tdlab.exact.problem import Array, Chain


def steps_to(moves: csr_array, targets: Array) -> Array:
    """(states,) the fewest moves to a target. States with no way there come one step after the farthest."""
    if not targets.any():
        return np.zeros(len(targets), int)
    steps = csgraph.dijkstra(moves.T.tocsr(), indices=np.flatnonzero(targets), unweighted=True, min_only=True)
    return np.minimum(steps, steps[np.isfinite(steps)].max() + 1).astype(int)


def components(moves: csr_array) -> Array:
    """(states,) a label shared by the states that can reach one another."""
    return csgraph.connected_components(moves, connection="strong")[1]


def entry_rows(moves: csr_array) -> Array:
    """The row of each stored entry."""
    return np.repeat(np.arange(moves.shape[0], dtype=np.int32), np.diff(moves.indptr))


def closed_loops(chain: Chain) -> Array:
    """(states,) a label for each set of states that is never left (a closed class), and -1 elsewhere."""
    if chain.stop.all():
        return np.full(len(chain.stop), -1)
    label = components(chain.moves)
    origin = label[entry_rows(chain.moves)]
    leaks = np.zeros(len(label), bool)
    leaks[origin[origin != label[chain.moves.indices]]] = True
    leaks[label[chain.stop > 0]] = True
    return np.where(leaks[label], -1, label)
