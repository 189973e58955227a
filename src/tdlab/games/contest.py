"""Where several learners ended up: their limit cycles, payoffs, best responses and answers to a deviation."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tdlab.envs.mdp import MDP
from tdlab.envs.reach import reached
from tdlab.errors import InputError, count
from tdlab.exact.chains import long_run
from tdlab.exact.graphs import closed_loops
from tdlab.exact.problem import Problem
from tdlab.games.repeated import RepeatedGame
from tdlab.jit import Array
from tdlab.scoring.solving import solve

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAIRS_AT_ONCE = 500_000


class Contest:
    """The result of `compete`. It describes greedy play, starting from where each run stopped.

    Attributes:
        runs: A row per seed: periods, stable, diverged, cycle_length (not in a Markov game), and payoff_0, payoff_1 ...
        policies: (runs, players, states) greedy actions.

    Example:
        >>> contest = td.compete(td.games.markets.prisoners_dilemma(), seeds=2, steps=1000)
        >>> payoff = contest.runs["payoff_0"].mean()
    """

    def __init__(self, game: RepeatedGame, gammas: list[float], plays: Array, policies: Array, stable_for: int) -> None:
        self.game, self.policies, self._gammas, self._ends = game, policies, gammas, plays["state"]
        stable = plays["periods"] - plays["changed_at"] >= stable_for
        self.runs = pd.DataFrame({"seed": range(len(plays)), "periods": plays["periods"], "stable": stable})
        self.runs["diverged"] = plays["diverged"]
        if not game.world:
            self.runs["cycle_length"] = [len(self._cycle_states(run)) for run in range(len(plays))]
        for player in range(game.players):
            gains = [
                long_run(Problem.of(model, 1.0).chain(policy)).gain[model.start > 0]
                for model, policy in self._faced(player)
            ]
            self.runs[f"payoff_{player}"] = np.where(plays["diverged"], np.nan, np.concatenate(gains))

    def __repr__(self) -> str:
        payoffs = ", ".join(f"{mean:.4g}" for mean in self.runs.filter(like="payoff_").mean())
        stable = self.runs["stable"].sum()
        return f"<{self.game.name}: {stable:,} of {len(self.runs):,} runs stable; mean payoffs {payoffs}>"

    def cycle(self, run: int) -> list[tuple[int, ...]]:
        """The joint actions that a run repeats forever.

        Args:
            run: Its row in `runs`.

        Example:
            >>> contest = td.compete(td.games.markets.prisoners_dilemma(), seeds=2, steps=1000)
            >>> cycle = contest.cycle(0)
        """
        run = count("run", run, high=len(self.runs) - 1)
        return [tuple(self.policies[run, :, state].tolist()) for state in self._cycle_states(run)]

    def regrets(self, *, one_shot: bool = False) -> Array:
        """The discounted value that each player could gain by a best response to the others, shaped (runs, players).

        It is the largest gain over the states that greedy play keeps returning to. So a row of zeros is a Nash
        equilibrium along that play.

        Args:
            one_shot: The player deviates for one period only, and then returns to its policy.

        Example:
            >>> contest = td.compete(td.games.markets.prisoners_dilemma(), seeds=2, steps=1000)
            >>> is_nash = (contest.regrets() == 0).all(axis=1)
        """
        columns = []
        for player, gamma in enumerate(self._gammas):
            blocks = []
            for model, policy in self._faced(player):
                chain = Problem.of(model, 1.0).chain(policy)
                on_path = reached(chain.moves, model.start) & (closed_loops(chain) >= 0)
                own = solve(model, gamma, policy=policy)
                best = own.q.max(axis=1) if one_shot else solve(model, gamma).v
                gain = np.where(on_path, best - own.v, 0)
                blocks.append(np.where(gain > 1e-9 * abs(best), gain, 0).reshape(-1, self.game.n_states).max(axis=1))
            columns.append(np.concatenate(blocks))
        return np.transpose(columns)

    def deviation(self, player: int = 0, action: int | None = None, periods: int = 15) -> pd.DataFrame:
        """Force one player's action in period 1, and follow the answer: each player's mean level, over the runs.

        Args:
            player: Who is made to deviate, counting from 0.
            action: What it is made to do. By default, the action that pays best in that one period.
            periods: How many to follow. Period 0 is on the limit cycle.

        Example:
            >>> contest = td.compete(td.games.markets.prisoners_dilemma(), seeds=2, steps=1000)
            >>> path = contest.deviation(periods=5)
        """
        game, runs = self.game, np.arange(len(self.runs))
        player = count("player", player, high=game.players - 1)
        state, rows = np.array([self._cycle_states(run)[0] for run in runs.tolist()]), []
        numeric = game.levels is not None and np.asarray(game.levels).dtype.kind in "iuf"
        for period in range(count("periods", periods, 1, 10_000) + 1):
            moves = self.policies[runs, :, state].T
            if period == 1:
                options = tuple(np.arange(n) if i == player else moves[i][:, None] for i, n in enumerate(game.actions))
                tempting = game.payoffs[0, :, player].reshape(game.actions)[options].argmax(axis=1)
                moves[player] = tempting if action is None else count("action", action, high=game.actions[player] - 1)
            rows.append((np.asarray(game.levels)[moves] if numeric else moves).mean(axis=1))
            state = game.after(state, np.ravel_multi_index(tuple(moves), game.actions))
        return pd.DataFrame(rows, columns=[f"player_{i}" for i in range(game.players)]).rename_axis("period")

    def plot(self, player: int = 0, action: int | None = None, ax: Any = None) -> "Figure":
        """Draw the answer to a forced deviation.

        Args:
            player: Who is made to deviate, counting from 0.
            action: What it is made to do. By default, the action that pays best in that one period.
            ax: The Matplotlib Axes to draw on. By default a new figure is made.

        Example:
            >>> contest = td.compete(td.games.markets.prisoners_dilemma(), seeds=2, steps=1000)
            >>> figure = contest.plot()
        """
        from tdlab.plots import plot_deviation

        return plot_deviation(self, player, action, ax)

    def _cycle_states(self, run: int) -> list[int]:
        if self.game.world:
            raise InputError("a Markov game moves by chance, so it has no limit cycle")
        joints = np.ravel_multi_index(tuple(self.policies[run]), self.game.actions)
        following, state = self.game.after(np.arange(len(joints)), joints), int(self._ends[run])
        order: dict[int, int] = {}
        while state not in order:
            order[state], state = len(order), int(following[state])
        return list(order)[order[state] :]

    def _faced(self, player: int) -> Iterator[tuple[MDP, Array]]:
        """The player's problem and its own policy, for many runs at a time."""
        size = max(1, PAIRS_AT_ONCE // (self.game.n_states * self.game.actions[player] * self.game.situations))
        for first in range(0, len(self.runs), size):
            some = slice(first, first + size)
            yield self.game.against(self.policies[some], player, self._ends[some]), self.policies[some, player].ravel()
