"""The Collision study of Ghiassian and Sutton (2021): off-policy prediction, with features drawn for each run.

python examples/collision.py
"""

import numpy as np

import tdlab as td

ALPHAS, LAMBDAS = 2.0 ** -np.arange(19), [0, 0.2, 0.5, 0.75, 0.9, 1]
FORWARD, TURN, END = 0, 1, 8
P, R = np.zeros((9, 2, 9)), np.zeros((9, 2))
P[range(8), FORWARD, range(1, 9)] = P[:, TURN, END] = P[END, FORWARD, END] = R[7, FORWARD] = 1
corridor = td.MDP.from_arrays(P, R, start=[0, 1, 2, 3], terminal=END, gamma=0.9, name="collision")
policy, behavior = np.full(9, FORWARD), np.array([[1, 0]] * 4 + [[0.5, 0.5]] * 5)


def three_of_six(rng):
    return td.Linear(rng.permuted(np.tile([1, 1, 1, 0, 0, 0], (9, 1)), axis=1), scale=False)


@td.rule(tables={"z": td.Table("feature", per_episode=True)})
def tree_backup(step, w, x, x_next, z, pi, rho, alpha, gamma, lam=0.0):
    delta = step.reward + gamma * (w @ x_next) - w @ x
    z += x
    w += alpha * rho * delta * z
    z *= gamma * lam * pi[step.action]


@td.rule(tables={"z": td.Table("feature", per_episode=True), "h": "feature"})
def gtd2(step, w, x, x_next, z, h, rho, alpha, gamma, lam=0.0):
    delta = step.reward + gamma * (w @ x_next) - w @ x
    z[:] = rho * (gamma * lam * z + x)
    w += alpha * ((h @ x) * x - gamma * (1 - lam) * (z @ h) * x_next)
    h += alpha * (delta * z - (h @ x) * x)


CONTENDERS = {
    "emphatic TD": td.rules.emphatic_td,
    "off-policy TD": td.TD,
    "TDC": td.rules.tdc,
    "GTD2": gtd2,
    "V-trace": {"method": td.rules.vtrace, "rho_bar": 2},  # no ratio is larger, so only the trace is cut
    "tree backup": tree_backup,
}


def run(seeds=50, alphas=ALPHAS, lambdas=LAMBDAS):
    grid = {"alpha": alphas, "lam": lambdas, "features": three_of_six, "policy": policy, "behavior": behavior}
    return td.sweep(CONTENDERS, corridor, seeds=seeds, steps=20_000, measures="weighted_error", **grid)


if __name__ == "__main__":
    study = run()
    print(study.summary("mean_weighted_error"))
    study.plot("mean_weighted_error").savefig("collision.png")
