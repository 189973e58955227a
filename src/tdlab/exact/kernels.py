"""The passes over a large model, compiled."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tdlab.jit import Array, Part, inline
from tdlab.jit.vectors import prefetch, select

_ON_PATH, _NEW = -1, -2
_AHEAD = 8  # states


class Rows(NamedTuple):
    """A sparse matrix. A kernel's cache follows the files that define its tuples, so they all live here."""

    first: Array
    state: Array
    chance: Array

    @classmethod
    def of(cls, moves: csr_array) -> "Rows":
        return cls(np.asarray(moves.indptr, np.int32), np.asarray(moves.indices, np.int32), moves.data)


class Tour(NamedTuple):
    """The states of a Gauss-Seidel sweep in order. Each one's change is scaled by the visits that loops add."""

    state: Array
    scale: Array


@inline
def _mean(rows: Rows, row: int, v: Array) -> float:
    """The row times v, as two sums so that one addition need not wait for the other."""
    entry, end = np.int64(rows.first[row]), np.int64(rows.first[row + 1])
    even = odd = 0.0
    while entry + 1 < end:
        even += rows.chance[entry] * v[rows.state[entry]]
        odd += rows.chance[entry + 1] * v[rows.state[entry + 1]]
        entry += 2
    if entry < end:
        even += rows.chance[entry] * v[rows.state[entry]]
    return even + odd


@inline
def _expect(rows: Rows, row: int) -> None:
    """The rows of one policy lie too far apart for the CPU to foresee them."""
    last = len(rows.state) - 1
    entry = min(rows.first[row], last)
    prefetch(rows.state, entry)
    prefetch(rows.chance, entry)
    prefetch(rows.chance, min(entry + 8, last))


def fold(pinned: Part, gamma: float) -> None:
    """Fill in the arrays of `Problem.of`."""
    model, paid, terminated, moves, reward, stop = pinned[0]
    kept = 0
    for pair in range(len(stop)):
        begin, end = model.first[pair], model.first[pair + 1]
        total = earned = size = ending = 0.0
        for outcome in range(begin, end):
            chance = model.chance[outcome]
            total += chance
            earned += chance * paid[outcome]
            size += chance * abs(paid[outcome])
        scale = gamma / total
        for outcome in range(begin, end):
            if terminated[outcome]:
                ending += model.chance[outcome]
            elif gamma > 0:
                moves.state[kept], moves.chance[kept] = model.state[outcome], scale * model.chance[outcome]
                kept += 1
        moves.first[pair + 1] = kept
        reward[pair] = earned / total if abs(earned) > 1e-15 * size else 0.0
        stop[pair] = (1 - gamma) + gamma * (ending / total) if end > begin else 1.0


def improve(pinned: Part, rise: float, epsilon: float) -> int:
    """Back v up into `out`, make the policy greedy, and count its changes. Ties keep their action.

    `ceiling` bounds each action's value from above, given that no value has risen by more than `rise` since the last
    call. An action that cannot be the best is passed over.
    """
    moves, reward, stop, ceiling, v, out, policy = pinned[0]
    actions, changes = len(reward) // len(v), 0
    skipping = epsilon == 0 and len(moves.state) > 3 * len(reward)  # a short row costs less than the choice
    for state in range(len(v)):
        if skipping and state + _AHEAD < len(v):
            _expect(moves, (state + _AHEAD) * actions + policy[state + _AHEAD])
        held = chosen = state * actions + policy[state]
        best = total = legal = 0.0
        if skipping:
            best = ceiling[held] = reward[held] + _mean(moves, held, v)
            for pair in range(state * actions, (state + 1) * actions):
                if pair != held:
                    ceiling[pair] += (1 - stop[pair]) * rise
                if ceiling[pair] > best:
                    q = ceiling[pair] = reward[pair] + _mean(moves, pair, v)
                    best, chosen = max(q, best), select(q > best, pair, chosen)
        else:
            best = -math.inf
            for pair in range(state * actions, (state + 1) * actions):
                q = ceiling[pair] = reward[pair] + _mean(moves, pair, v)
                best, chosen = max(q, best), select(q > best, pair, chosen)
                if epsilon > 0 and q > -math.inf:
                    total, legal = total + q, legal + 1
        better = best > ceiling[held] + 1e-15 * abs(best)
        policy[state], changes = select(better, chosen, held) - state * actions, changes + better
        out[state] = best + epsilon * (total / legal - best) if epsilon > 0 else best
    return changes


def gather(pinned: Part) -> None:
    """Copy the rows of a policy side by side, unless they are there from the last call."""
    moves, reward, stop, policy, copied, chain, paid, stops = pinned[0]
    actions, kept = len(reward) // len(policy), 0
    for state in range(len(policy)):
        pair = state * actions + policy[state]
        begin, end = moves.first[pair], moves.first[pair + 1]
        if copied[state] != pair or chain.first[state] != kept:
            copied[state], chain.first[state], paid[state], stops[state] = pair, kept, reward[pair], stop[pair]
            for i in range(end - begin):
                chain.state[kept + i], chain.chance[kept + i] = moves.state[begin + i], moves.chance[begin + i]
        kept += end - begin
    chain.first[len(policy)] = kept


def follow(pinned: Part) -> tuple[float, float, float]:
    """Take one step of a chain from v into `out`. Return the least, greatest and total change."""
    moves, reward, live, v, out = pinned[0]
    low, high, total = math.inf, -math.inf, 0.0
    for state in range(len(v)):
        if live[state]:
            out[state] = reward[state] + _mean(moves, state, v)
            change = out[state] - v[state]
            low, high, total = min(low, change), max(high, change), total + change
    return low, high, total


def reach(pinned: Part) -> tuple[int, int]:
    """How far a chain can move down and up, by the numbers of its states."""
    (moves,) = pinned[0]
    below = above = 0
    for state in range(len(moves.first) - 1):
        for entry in range(moves.first[state], moves.first[state + 1]):
            below, above = max(below, state - moves.state[entry]), max(above, moves.state[entry] - state)
    return below, above


def subtract_from_band(pinned: Part, diagonal: int) -> None:
    """LAPACK stores a band by columns, with the diagonal at this place in each."""
    moves, band = pinned[0]
    height = len(band) // (len(moves.first) - 1)
    for state in range(len(moves.first) - 1):
        for entry in range(moves.first[state], moves.first[state + 1]):
            band[moves.state[entry] * (height - 1) + diagonal + state] -= moves.chance[entry]


@inline
def _rounds(chance: float) -> float:
    """How often a loop with this chance is gone round. One that is never left has no use for the answer."""
    return 1 / (1 - chance) if chance < 1 - 1e-9 else 1.0


def plan(pinned: Part) -> int:
    """Fill in a tour that visits each state of a chain after its likeliest successor, and return its length.

    Cycles come first, and then the states by their `level` above them, so that one visit need not wait for the last.
    """
    moves, live, tour, successor, path, level, stay, onward = pinned[0]
    for state in range(len(live)):
        staying = likeliest = 0.0
        successor[state], level[state] = state, _NEW if live[state] else 0
        for entry in range(moves.first[state], moves.first[state + 1]):
            after, chance = np.int64(moves.state[entry]), moves.chance[entry]
            staying += select(after == state, chance, 0.0)
            likelier = (after != state) & (chance > likeliest)
            likeliest, successor[state] = select(likelier, chance, likeliest), select(likelier, after, successor[state])
        stay[state] = _rounds(staying)
        onward[state] = likeliest * stay[state]
    length = 0
    for origin in range(len(live)):
        state, depth = origin, 0
        while level[state] == _NEW:
            path[depth], level[state], depth, state = state, _ON_PATH, depth + 1, successor[state]
        if level[state] == _ON_PATH:  # a cycle: go round once to find this state's value, and later again
            chance, level[state] = 1.0, 0
            for place in range(depth - 1, -1, -1):
                chance *= onward[path[place]]
                tour.state[length], tour.scale[length], length = path[place], stay[path[place]], length + 1
                if path[place] == state:
                    break
            tour.scale[length - 1] *= _rounds(chance)
        for place in range(depth - 1, -1, -1):
            if path[place] != state:
                level[path[place]] = level[successor[path[place]]] + 1
    for height in range(len(path)):  # from here on, where each level begins
        path[height] = 0
    for state in range(len(live)):
        path[level[state]] += level[state] > 0
    for height in range(len(path)):
        path[height], length = length, length + path[height]
    for state in range(len(live)):
        if level[state] > 0:
            place = path[level[state]]
            tour.state[place], tour.scale[place], path[level[state]] = state, stay[state], place + 1
    return length


@inline
def _toured(moves: Rows, tour: Tour, x: Array, share: float, out: Array) -> None:
    """out = x - (x after a tour with no rewards). Under average reward, `share` of the sum of x stands for the gain."""
    gain = 0.0
    for state in range(len(x) if share else 0):
        gain += share * x[state]
    for state in range(len(x)):
        out[state] = x[state]
    for place in range(len(tour.state)):
        state = tour.state[place]
        out[state] += tour.scale[place] * (_mean(moves, state, out) - gain - out[state])
    for state in range(len(x)):
        out[state] = x[state] - out[state]


@inline
def _dot(x: Array, y: Array) -> float:
    a = b = c = d = 0.0
    for quarter in range(len(x) // 4):
        i = 4 * quarter
        a, b, c, d = a + x[i] * y[i], b + x[i + 1] * y[i + 1], c + x[i + 2] * y[i + 2], d + x[i + 3] * y[i + 3]
    for i in range(len(x) // 4 * 4, len(x)):
        a += x[i] * y[i]
    return a + b + c + d


def bicgstab(pinned: Part, share: float, tolerance: float, most: int) -> None:
    """Solve x = reward + moves @ x by van der Vorst's method, with a tour as the preconditioner."""
    moves, tour, reward, x, r, shadow, p, u, t = pinned[0]
    for i in range(len(x)):
        x[i] = r[i] = 0.0
    for place in range(len(tour.state)):
        state = tour.state[place]
        r[state] += tour.scale[place] * (reward[state] + _mean(moves, state, r) - r[state])
    for i in range(len(x)):
        p[i] = shadow[i] = r[i]
    rho = _dot(r, r)
    goal = tolerance**2 * min(rho, _dot(reward, reward))
    for _round in range(most):
        _toured(moves, tour, p, share, u)
        alpha = rho / _dot(shadow, u)
        if not math.isfinite(alpha):
            break
        for i in range(len(x)):
            x[i], r[i] = x[i] + alpha * p[i], r[i] - alpha * u[i]
        if _dot(r, r) <= goal:
            break
        _toured(moves, tour, r, share, t)
        omega = _dot(t, r) / _dot(t, t)
        for i in range(len(x)):
            x[i], r[i] = x[i] + omega * r[i], r[i] - omega * t[i]
        if not _dot(r, r) > goal:
            break
        earlier, rho = rho, _dot(shadow, r)
        beta = rho / earlier * alpha / omega
        for i in range(len(x)):
            p[i] = r[i] + beta * (p[i] - omega * u[i])


def arrive(pinned: Part, tie: float) -> None:
    """`iteration._head_for`, among the actions within a share `tie` of the best."""
    moves, reward, stop, ceiling, v, best, goals, steps, policy = pinned[0]
    actions = len(reward) // len(v)
    for state in range(len(v)):
        floor, nearest = best[state] - tie * abs(best[state]), math.inf
        for pair in range(state * actions, (state + 1) * actions):
            if steps[state] >= 0 and ceiling[pair] >= floor and reward[pair] + _mean(moves, pair, v) >= floor:
                nearer, after = goals[pair], stop[pair] * (-1 if goals[pair] else steps[state] + 2)
                for entry in range(moves.first[pair], moves.first[pair + 1]):
                    distance = steps[moves.state[entry]]
                    nearer |= 0 <= distance < steps[state]
                    after += moves.chance[entry] * (distance if distance >= 0 else steps[state] + 2)
                after += 0 if nearer else len(v) + 3
                if after < nearest:
                    nearest, policy[state] = after, pair - state * actions


def spread(pinned: Part, epsilon: float, quiet: float, budget: int) -> None:
    """Gauss-Seidel value iteration on a window of layers, which follows the changes outwards from the first layer.

    Layer i is order[edges[i]:edges[i + 1]]. It leaves the window once no value changes by a share `quiet`.
    """
    moves, reward, order, edges, v = pinned[0]
    actions, layers = len(reward) // len(v), len(edges) - 1
    rear = front = farthest = 0
    while rear < layers and budget > 0:
        first = last = -1
        for layer in range(rear, front + 1):
            for place in range(edges[layer], edges[layer + 1]):
                state, best, total, legal = order[place], -math.inf, 0.0, 0
                for pair in range(state * actions, (state + 1) * actions):
                    q = reward[pair] + _mean(moves, pair, v)
                    best = max(best, q)
                    if epsilon > 0 and q > -math.inf:
                        total, legal = total + q, legal + 1
                if epsilon > 0:
                    best += epsilon * (total / legal - best)
                if abs(best - v[state]) > quiet * abs(best) + 1e-300:
                    first, last = layer if first < 0 else first, layer
                v[state] = best
        budget -= edges[front + 1] - edges[rear]
        if first < 0:
            rear = front = farthest + 1
        else:
            rear, front = max(first - 1, 0), min(last + 1, layers - 1)
        farthest = max(farthest, front)


def search_back(pinned: Part, found: int) -> int:
    """Breadth-first search against the moves, from the first `found` states of `order`. Returns how many it finds.

    Row s of `moves` lists all that can follow state s. `steps` starts at -1 but for those states, and `back` at 0.
    """
    moves, back, latest, order, steps = pinned[0]
    for filling in range(2):
        for state in range(len(steps)):
            mark = state + 1 if filling else -state - 1
            for entry in range(moves.first[state], moves.first[state + 1]):
                after = moves.state[entry]
                if latest[after] != mark:  # the actions of a state often share their successors
                    latest[after] = mark
                    back.first[after] += -1 if filling else 1
                    if filling:
                        back.state[back.first[after]] = state
        for state in range(0 if filling else len(steps)):
            back.first[state + 1] += back.first[state]
    done = 0
    while done < found:
        state, done = order[done], done + 1
        for entry in range(back.first[state], back.first[state + 1]):
            before = back.state[entry]
            if steps[before] < 0:
                steps[before], order[found], found = steps[state] + 1, before, found + 1
    return found
