"""Value iteration, with which policy iteration looks many steps ahead between its exact evaluations."""

import numpy as np
from scipy.sparse import csr_array

from tdlab.exact.problem import Array, Problem

ROUNDING = 1e-13  # an action replaces another only if it is better by this share of the value
BLOCK = 2000  # states that are worth a call of their own
SHALLOW = 30  # steps from the goal; within so few, order gains nothing


class Sweeper:
    """Gauss-Seidel. States at one distance from the goal, modulo a stride, lie side by side and move together."""

    def __init__(self, problem: Problem, distance: Array) -> None:
        states, actions = problem.legal.shape
        depth = int(distance.max()) + 1
        stride = 1 if depth < SHALLOW else min(depth, 1 + states // BLOCK)
        # Then ties cannot hide a loop, and an exact evaluation costs many sweeps.
        self.large_and_discounted = bool(problem.stop.all()) and states > BLOCK
        self.rounds = 4 + min(depth, 600)  # at most about the cost of a few exact evaluations
        self.order = np.argsort(distance % stride, kind="stable")
        self.back = np.argsort(self.order).astype(np.int32)
        edges = np.r_[0, np.bincount(distance % stride).cumsum()]
        self.blocks = []
        for block in map(slice, edges, edges[1:], strict=False):
            rows = problem.moves[(self.order[block] * actions + np.arange(actions)[:, None]).ravel()]
            self.blocks.append((block, csr_array((rows.data, self.back[rows.indices], rows.indptr), rows.shape)))

    def improve(self, policy: Array, v: Array, reward: Array, noise: float) -> Array:
        """A better policy, given its values v, or the same one if no action is better. Barred pairs pay -inf.

        Ties keep their action, so a policy that ends is never traded for a loop that merely looks as good.
        """
        policy, v = policy[self.order], v[self.order]
        blocks = [(block, moves, reward[self.order[block]].T.copy()) for block, moves in self.blocks]
        for _ in range(self.rounds):
            switched = False
            for block, moves, paid in blocks:
                q = paid + (moves @ v).reshape(paid.shape)  # [action, state]
                best, held = q.max(axis=0), q[policy[block], np.arange(q.shape[1])]
                switch = best > held + ROUNDING * abs(held) + noise
                policy[block][switch], v[block] = q[:, switch].argmax(axis=0), np.where(switch, best, held)
                switched |= switch.any()
            if not switched:
                break
            for block, moves, paid in blocks * (7 if self.large_and_discounted else 0):
                v[block] = (paid + (moves @ v).reshape(paid.shape)).max(axis=0)
        return policy[self.back]
