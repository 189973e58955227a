"""The methods of `fit`, each declared once."""

from collections.abc import Callable
from typing import NamedTuple

from tdlab.logs import batch


class Estimator(NamedTuple):
    name: str  # which is also that of the agent that makes an online pass
    title: str
    solve: Callable[..., batch.Estimate] | None = None  # the batch answer, from counts
    title_with_features: str | None = None  # None if it is only for a table
    predicts: bool = False  # whether it learns state values, and so recommends no actions
    samples: bool = False  # whether its target is the value of the next action in the log
    averages_returns: bool = False


Q_LEARNING = Estimator("q-learning", "Q-learning", batch.batch_q, "Fitted Q")
TD = Estimator("td", "TD", batch.batch_td, "LSTD", predicts=True)
ESTIMATORS = {"q": Q_LEARNING} | {
    each.name: each
    for each in [
        Q_LEARNING,
        Estimator("sarsa", "Sarsa", batch.batch_sarsa, "LSTD-Q", samples=True),
        Estimator("expected-sarsa", "Expected Sarsa"),
        TD,
        Estimator("monte-carlo", "Monte Carlo", predicts=True, averages_returns=True),
    ]
}
