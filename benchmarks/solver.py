"""`solve` beside QuantEcon and mdpsolver, and the verdict on a million states.

Each contender gets the model in its own form beforehand. The peers run modified policy iteration to 1e-6 of the
values' size. A kind of model gives (pairs, successors) next states and chances, (states, actions) rewards, and gamma.

mdpsolver has no build for Python 3.15. It takes part if MDPSOLVER_PYTHON names an older Python that has it and NumPy.
"""

import math
import os
import secrets
import subprocess
import time
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np
from quantecon.markov import DiscreteDP
from scipy import sparse

import tdlab as td
from benchmarks import problems
from benchmarks.timing import one_core, race, rate, show

MDPSOLVER = Path(__file__).parent / "baselines" / "mdpsolver_baseline.py"


def tangled(rng, states=100_000, actions=5, successors=10):
    stride = states // successors
    after = np.arange(successors) * stride + rng.integers(stride, size=(states * actions, successors))
    return after, rng.dirichlet(np.ones(successors), states * actions), rng.normal(size=(states, actions)), 0.99


def grid(rng, side=300):
    row, column = np.divmod(np.arange(side * side), side)
    steps = (-1, 0), (0, 1), (1, 0), (0, -1)
    moves = [np.clip(row + r, 0, side - 1) * side + np.clip(column + c, 0, side - 1) for r, c in steps]
    after = np.stack([np.stack([moves[a], moves[a - 1], moves[(a + 1) % 4]], 1) for a in range(4)], 1)
    rewards = -rng.uniform(0.5, 1.5, (side * side, 1)).repeat(4, 1)
    after[-1], rewards[-1] = side * side - 1, 0
    return after.reshape(-1, 3), np.array([0.8, 0.1, 0.1]), rewards, 0.999


def stock(rng, states=2_000, actions=40, demands=30):
    orders = np.arange(actions)
    level = np.minimum(np.arange(states)[:, None] + orders, states - 1).reshape(-1, 1)
    after, chances = np.maximum(level - np.arange(demands), 0), rng.dirichlet(np.full(demands, 9.0))
    rewards = (chances * (5 * (level - after) - 0.01 * after)).sum(1).reshape(states, actions)
    return after, chances, rewards - 2 * orders - 9 * (orders > 0), 0.99


def tandem(rng, room=200):
    """Two queues in a row, each with a server that can work fast at a price."""
    first, second, fast, faster = np.indices((room, room, 2, 2)).reshape(4, -1)
    here, passed = first * room + second, (first > 0) & (second < room - 1)
    after = np.stack([here + room * (first < room - 1), here + passed * (1 - room), here - (second > 0), here], 1)
    chances = np.stack([np.full(len(here), rng.uniform(0.2, 0.25)), 0.2 + 0.15 * fast, 0.2 + 0.15 * faster], 1)
    costs = 0.1 * first + 0.15 * second + 2 * fast + 2 * faster
    return after, np.c_[chances, 1 - chances.sum(1)], -costs.reshape(-1, 4), 0.99


def machines(rng, count=4, levels=12):
    """Machines wear out one by one, and a crew can renew one at a time."""
    *wear, renewed = np.indices((levels,) * count + (count + 1,)).reshape(count + 1, -1)
    wear = np.where(renewed == np.arange(count)[:, None], 0, wear)
    worse = np.indices((2,) * count).reshape(count, 1, -1)
    after = np.ravel_multi_index(np.minimum(wear[..., None] + worse, levels - 1), (levels,) * count)
    odds = rng.uniform(0.1, 0.4, (count, 1, 1))
    rewards = (1 - (wear / levels) ** 2).sum(0) - 2.0 * (renewed < count)
    return after, np.where(worse, odds, 1 - odds).prod(0), rewards.reshape(-1, count + 1), 0.98


def pendulum(rng, side=150, torques=5):
    """Swing-up on a lattice, with each next state shared among its four corners."""
    angle, speed, torque = np.indices((side, side, torques)).reshape(3, -1)
    angle, speed, torque = 2 * np.pi * angle / side, 16 * speed / (side - 1) - 8, 4 * torque / (torques - 1) - 2
    costs = (np.pi - abs(np.pi - angle)) ** 2 + 0.1 * speed**2 + 0.001 * torque**2
    speed = np.clip(speed + 0.05 * (rng.uniform(14, 16) * np.sin(angle) + 3 * torque), -8, 7.999)
    row, down = np.divmod((angle + 0.05 * speed)[:, None] * side / (2 * np.pi), 1)
    column, right = np.divmod((speed[:, None] + 8) * (side - 1) / 16, 1)
    r, c = np.indices((2, 2)).reshape(2, -1)
    chances = np.where(r, down, 1 - down) * np.where(c, right, 1 - right)
    return ((row + r) % side * side + column + c).astype(int), chances, -costs.reshape(-1, torques), 0.99


def harvest(rng, states=1_000, quotas=50, shocks=15):
    """A fish stock grows logistically, with shocks, from what is not caught."""
    size = np.linspace(0.001, 1, states)[:, None]
    catch = size * np.linspace(0, 0.9, quotas)
    left = (size - catch).reshape(-1, 1)
    grown = (left + rng.uniform(0.3, 0.5) * left * (1 - left)) * np.linspace(0.8, 1.2, shocks)
    return np.minimum(grown * states, states - 1).astype(int), rng.dirichlet(np.full(shocks, 9.0)), catch**0.5, 0.97


def battery(rng, charges=200, prices=100, rates=11):
    """Buy and sell energy at a price that reverts to its mean."""
    charge, price, flow = np.indices((charges, prices, rates)).reshape(3, -1)
    held = np.clip(charge + flow - rates // 2, 0, charges - 1)
    later = np.clip(np.rint(0.9 * price + 0.05 * prices)[:, None] + 3 * np.arange(-4, 5), 0, prices - 1).astype(int)
    rewards = price * (charge - held) - 0.5 * (charge - held) ** 2
    return held[:, None] * prices + later, rng.dirichlet(np.full(9, 20.0)), rewards.reshape(-1, rates), 0.995


def admission(rng, servers=35):
    """Three classes of customer each have their servers, and share an overload cost. Whom to let in?"""
    *busy, choice = np.indices((servers,) * 3 + (8,)).reshape(4, -1)
    busy, strides = np.array(busy).T, servers ** np.arange(2, -1, -1)
    admitted, here = (choice[:, None] >> np.arange(3) & 1) * (busy < servers - 1), (busy @ strides)[:, None]
    chances = np.c_[np.tile(rng.uniform(0.1, 0.15, 3), (len(busy), 1)), 0.18 * busy / servers]
    rewards = (chances[:, :3] * admitted) @ [10, 20, 40] - 0.002 * busy.sum(1) ** 2
    after = np.c_[here + admitted * strides, here - (busy > 0) * strides, here]
    return after, np.c_[chances, 1 - chances.sum(1)], rewards.reshape(-1, 8), 0.99


def routing(rng, nodes=60_000, links=6):
    """Send a packet to the last node over a ring with a few shortcuts. A link may fail, and the packet then waits."""
    node = np.arange(nodes).repeat(links)
    hop = np.where(rng.random(len(node)) < 0.02, rng.integers(nodes, size=len(node)), rng.integers(-9, 10, len(node)))
    works, sent = rng.uniform(0.6, 1, len(node)), node < nodes - 1
    after = np.c_[np.where(sent, (node + hop) % nodes, node), node]
    return after, np.c_[works, 1 - works], -(rng.uniform(1, 2, len(node)) * sent).reshape(-1, links), 0.99


def search(rng, wages=400, skills=40):
    """Take a wage or draw another. Skill grows in work and fades out of it."""
    wage, skill, works = np.indices((wages, skills, 2)).reshape(3, -1)
    offers = rng.integers(wages, size=(len(wage), 10))
    offers[works == 1, 1:] = wage[works == 1, None]
    later = np.clip(skill[:, None] + (2 * works[:, None] - 1) * (np.arange(10) % 3 == 0), 0, skills - 1)
    rewards = np.where(works, wage / wages * (1 + skill / skills), 0.4)
    return offers * skills + later, np.full(10, 0.1), rewards.reshape(-1, 2), 0.98


def epidemic(rng, people=250, measures=5):
    """Up to two fall ill in a day, and one may recover. Measures cost money and slow the spread."""
    well, ill, measure = np.indices((people, people, measures)).reshape(3, -1)[..., None]
    caught, cured = np.indices((3, 2)).reshape(2, -1)
    risk = rng.uniform(0.8, 0.9) * np.sqrt(well * (ill + 1)) / people * (1 - measure / measures)
    chances = np.choose(caught, [(1 - risk) ** 2, 2 * risk * (1 - risk), risk**2]) * np.where(cured, 0.6, 0.4)
    after = np.clip(well - caught + cured, 0, people - 1) * people + np.clip(ill + caught - cured, 0, people - 1)
    return after, chances, -(1 + 0.05 * ill + 0.3 * measure**2).reshape(-1, measures), 0.99


KINDS = [tangled, grid, stock, tandem, machines, pendulum, harvest, battery, admission, routing, search, epidemic]


def contest(after, chances, rewards, gamma):
    """Each contender's best seconds."""
    states, actions = rewards.shape
    rows = np.broadcast_to(chances, after.shape).flatten(), after.flatten(), np.arange(len(after) + 1) * after.shape[1]
    moves = sparse.csr_matrix(rows, (states * actions, states))
    moves.sum_duplicates()
    moves = sparse.csr_matrix((moves.data, moves.indices.astype(np.int32), moves.indptr.astype(np.int32)), moves.shape)
    env = td.MDP.from_arrays(moves, rewards, start=0, gamma=gamma)
    truth = td.solve(env).v
    tolerance = 1e-6 * abs(truth).max()
    problem = DiscreteDP(rewards.ravel(), moves, gamma, *np.divmod(np.arange(states * actions), actions))

    def timed(solve):
        began = time.perf_counter()
        v = solve()
        seconds = time.perf_counter() - began
        assert abs(v - truth).max() <= 2 * tolerance
        return 1 / seconds

    def by_mdpsolver():
        with TemporaryDirectory() as folder:
            files = Path(folder, "model.npz"), Path(folder, "values.npy")
            arrays = {name: getattr(moves, name) for name in ("data", "indices", "indptr")}
            np.savez(files[0], rewards=rewards, gamma=gamma, tolerance=tolerance, **arrays)
            seconds = float(subprocess.check_output([os.environ["MDPSOLVER_PYTHON"], MDPSOLVER, *files]))
            assert abs(np.load(files[1]) - truth).max() <= 2 * tolerance
        return 1 / seconds

    contenders = {
        "QuantEcon": lambda: timed(lambda: problem.solve("mpi", epsilon=tolerance, max_iter=10**5, k=30).v),
        "mdpsolver": by_mdpsolver if "MDPSOLVER_PYTHON" in os.environ else lambda: math.nan,
        "tdlab": lambda: timed(lambda: td.solve(env).v),
    }
    return [1 / speed for speed in race(contenders, 3).values()]


def verdicts(env):
    """Seconds to solve, and to check a young agent and the best policy."""
    agent, best = td.QLearning(env, alpha=0.1, epsilon=0.1).learn(4_000_000, progress=False), td.solve(env).policy
    work = {
        "solve": rate(lambda: td.solve(env), 1),
        "agent": rate(lambda: td.check(agent, quiet=True), 1),
        "best": rate(lambda: td.check(best, env, quiet=True), 1),
    }
    return [1 / speed for speed in race(work, 2).values()]


def main():
    seed, cells = secrets.randbelow(10**6), ["S" + "." * 999, *["." * 1000] * 998, "." * 999 + "G"]
    large = {
        "grid": lambda: td.GridWorld(cells),
        "grid with slip": lambda: td.GridWorld(cells, slip=0.2),
        "grid with slip, walls and any start": lambda: problems.grid(1000, seed),
        "random model": lambda: problems.model(10**6, 4, seed),
    }
    with one_core():
        times = {kind.__name__: contest(*kind(np.random.default_rng(seed))) for kind in KINDS}
        rows = [[name, *seconds, min(seconds[:2]) / seconds[2]] for name, seconds in times.items()]
        rows.append(["geometric mean", *map(geometric_mean, list(zip(*rows, strict=True))[1:])])
        header = ["model", "QuantEcon", "mdpsolver", "tdlab", "times the faster peer"]
        show(f"Seconds to solve (seed {seed})", header, *rows)
        rows = [[name, *verdicts(make())] for name, make in large.items()]
        show("Seconds on a million states", ["model", "solve", "check an agent", "check the best policy"], *rows)
