"""python mdpsolver_baseline.py MODEL.npz VALUES.npy: solve it, save the values, and print the seconds that it took."""

import sys
import time

import mdpsolver
import numpy as np

given = dict(np.load(sys.argv[1]))
actions = given["rewards"].shape[1]
lists = [[row.tolist() for row in np.split(given[name], given["indptr"][1:-1])] for name in ("data", "indices")]
data, columns = ([part[i : i + actions] for i in range(0, len(part), actions)] for part in lists)
model = mdpsolver.model()
model.mdp(discount=float(given["gamma"]), rewards=given["rewards"].tolist(), tranMatProbs=data, tranMatColumns=columns)
began = time.perf_counter()
model.solve(tolerance=float(given["tolerance"]), parIterLim=10, parallel=False)
values = model.getValueVector()
print(time.perf_counter() - began)
np.save(sys.argv[2], values)
