"""The JAX loop of `jax_baseline.py`, for other methods and shapes of problem, tuned in the same ways.

It cuts the same corners: float32, 16-bit chances, no curves, and no compile time. Past nine actions it also takes the
first of tied actions. Each case runs in a few forms, such as numbers of seeds, and the fastest counts.
"""

import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.baselines.jax_baseline import ALPHA, EPSILON, GAMMA, UNCHECKED, below, xorshift

CHUNK, LAM, RING = 500, 0.9, 32  # a ring of traces drops those below 3% of their first size
NARROW, PLANNING = 9, 5


def at(array, *index):
    return array.at[index].get(**UNCHECKED)


def best_of(row):
    if len(row) > NARROW:
        return row.max()
    best = row[0]
    for a in range(1, len(row)):
        best = jnp.maximum(best, row[a])
    return best


def chooser(actions):
    """Epsilon-greedy, from a row and 32 random bits. Illegal actions hold -inf."""
    if actions > NARROW:
        return lambda row, u, masked: jnp.where(
            u >> 16 < round(EPSILON * 65536), below(u & 65535, actions), row.argmax()
        )
    tied = [[a for a in range(actions) if mask >> a & 1] or [0] for mask in range(1 << actions)]
    pick = jnp.asarray([group[j % len(group)] for group in tied for j in range(60)], jnp.int8)

    def choose(row, u, masked):
        best = best_of(row)
        ties = sum((row[a] == best).astype(jnp.int32) << a for a in range(actions))
        legal = (
            sum((row[a] > -jnp.inf).astype(jnp.int32) << a for a in range(actions)) if masked else (1 << actions) - 1
        )
        ties = jnp.where(u >> 16 < round(EPSILON * 65536), legal, ties)
        return at(pick, ties * 60 + below(u & 65535, 60)).astype(jnp.int32)

    return choose


def model_world(successors, rewards):
    """From [state, action, outcome], equally likely, and [state, action]. One word holds an outcome and its reward."""
    _, actions, width = successors.shape
    packed = jnp.asarray((np.round(rewards * 256).astype(np.int32)[..., None] << 20 | successors).ravel(), jnp.int32)

    def step(s, a, v):
        out = at(packed, (s * actions + a) * width + below(v >> 16, width))
        return out & (1 << 20) - 1, (out >> 20).astype(jnp.float32) / 256

    return step


def simulated_world(states, stride):
    return lambda s, a, v: ((s + stride * a + (v >> 31).astype(jnp.int32)) % states, (s * a % 7) / jnp.float32(7))


def tabular(method, world, legal, limit, seeds, dense=False):
    """The step and the first carry. Every episode starts in state 0, and only its limit ends it."""
    (states, actions), masked = legal.shape, not legal.all()
    choose = chooser(actions)
    add = partial(
        lambda array, index, x: array.at[index].add(x, unique_indices=True, indices_are_sorted=True, **UNCHECKED)
    )

    def step(carry, _):
        q, z, s, a, age, key = carry
        u = xorshift(key)
        key = v = xorshift(u)
        over = age + 1 >= limit
        if method == "td":
            s2, r = world(s, below(u & 65535, actions), v)
            q = add(q, s, ALPHA * (r + GAMMA * at(q, s2) - at(q, s)))
            return (q, z, jnp.where(over, 0, s2), a, jnp.where(over, 0, age + 1), key), None
        samples = method.startswith("sarsa")
        a = a if samples else choose(at(q, s), u, masked)
        s2, r = world(s, a, v)
        row, a2 = at(q, s2), a
        if samples:  # after a limit it keeps this action, which saves a second choice
            a2 = choose(row, u, masked)
            v_next = at(row, a2)
        else:
            v_next = (1 - EPSILON) * best_of(row) + EPSILON * row.mean() if method == "expected-sarsa" else best_of(row)
        change = ALPHA * (r + GAMMA * v_next - at(q, s, a))
        if method == "sarsa-4":  # z holds the latest cells and rewards; returns run on past a limit
            z = jnp.concatenate([z[1:], jnp.stack([s * actions + a, r]).astype(jnp.float32)[None]])
            oldest = jnp.divmod(z[0, 0].astype(jnp.int32), actions)
            q = add(q, oldest, ALPHA * (sum(GAMMA**i * z[i, 1] for i in range(4)) + GAMMA**4 * v_next - at(q, *oldest)))
        elif method == "dyna":  # z holds the latest steps, which stand for a model
            q, z = add(q, (s, a), change), z.at[age].set(jnp.stack([s, a, r, s2]).astype(jnp.float32), **UNCHECKED)
            for _ in range(PLANNING):
                key = xorshift(key)
                was = at(z, below(key >> 16, limit))
                pair, after = (was[0].astype(jnp.int32), was[1].astype(jnp.int32)), was[3].astype(jnp.int32)
                q = add(q, pair, ALPHA * (was[2] + GAMMA * best_of(at(q, after)) - at(q, *pair)))
        elif method != "sarsa-lambda":
            q = add(q, (s, a), change)
        elif dense:
            z = add(z * jnp.where(age == 0, 0, GAMMA * LAM), (s, a), 1.0)
            q = q + change * z
        else:
            z = z.at[age % RING].set(s * actions + a, **UNCHECKED)
            back = (age - jnp.arange(RING)) % RING
            sizes = jnp.where(back <= age, at(jnp.float32(GAMMA * LAM) ** jnp.arange(RING), back), 0)
            q = q.ravel().at[z].add(change * sizes, **UNCHECKED).reshape(q.shape)
        return (q, z, jnp.where(over, 0, s2), a2, jnp.where(over, 0, age + 1), key), None

    q = jnp.zeros(states) if method == "td" else jnp.where(legal, 0.0, -jnp.inf).astype(jnp.float32)
    z = jnp.zeros(legal.shape) if dense else jnp.zeros(RING * (method == "sarsa-lambda"), jnp.int32)
    z = {"sarsa-4": jnp.zeros((4, 2)), "dyna": jnp.zeros((limit, 4))}.get(method, z)
    return step, [jnp.tile(x, (seeds,) + (1,) * jnp.ndim(x)) for x in (q, z, *[jnp.int32(0)] * 3)]


def mountain_car(seeds, tilings=8, tiles=8):
    """Sarsa on tiles. The next state's tiles are kept for the next step."""
    choose, shifts = chooser(3), jnp.asarray(np.outer(range(tilings), [1, 3]) % tilings / tilings, jnp.float32)
    firsts = jnp.arange(tilings) * (tiles + 1) ** 2

    def active(x, speed):
        across = ((x + 1.2) * (tiles / 1.8) + shifts[:, 0]).astype(jnp.int32)
        return firsts + across * (tiles + 1) + ((speed + 0.07) * (tiles / 0.14) + shifts[:, 1]).astype(jnp.int32)

    def step(carry, _):
        w, cells, x, speed, a, age, key = carry
        key = u = xorshift(key)
        speed = jnp.clip(speed + (a - 1) * 0.001 - 0.0025 * jnp.cos(3 * x), -0.07, 0.07)
        x = jnp.clip(x + speed, -1.2, 0.6)
        speed, ended = jnp.where(x == -1.2, jnp.maximum(speed, 0), speed), x >= 0.5
        over = ended | (age + 1 >= 200)  # it bootstraps from the new start, which saves coding two states
        x, speed = jnp.where(over, -0.6 + (u & 255) / 1280, x), jnp.where(over, 0, speed)
        row = at(w, after := active(x, speed)).sum(axis=0)
        a2 = choose(row, u, False)
        error = -1 + jnp.where(ended, 0, GAMMA * at(row, a2)) - at(w, cells, a).sum()
        w = w.at[cells, a].add(ALPHA / tilings * error, unique_indices=True, indices_are_sorted=True, **UNCHECKED)
        return (w, after, x, speed, a2, jnp.where(over, 0, age + 1), key), None

    x, zero = jnp.float32(-0.5), jnp.int32(0)
    first = jnp.zeros((tilings * (tiles + 1) ** 2, 3)), active(x, 0.0), x, jnp.float32(0), zero, zero
    return step, [jnp.tile(x, (seeds,) + (1,) * jnp.ndim(x)) for x in first]


def measure(build, seeds, seconds=0.4):
    """Compile once. Returns a function that gives the steps a second."""
    step, first = build(seeds=seeds)
    chunk = jax.jit(jax.vmap(lambda c: jax.lax.scan(step, c, length=CHUNK, unroll=2)[0]), donate_argnums=0)
    keys = jnp.asarray(np.random.default_rng(0).integers(1, 2**32, seeds, dtype=np.uint32))
    carry = jax.block_until_ready(chunk((*first, keys)))

    def rate():
        nonlocal carry
        began, chunks = time.perf_counter(), 0
        while time.perf_counter() - began < seconds:
            carry, chunks = jax.block_until_ready(chunk(carry)), chunks + 1
        return seeds * chunks * CHUNK / (time.perf_counter() - began)

    return rate
