"""How an agent fares against best play."""

from dataclasses import dataclass, field

import numpy as np

from tdlab.agents.agent import Agent
from tdlab.exact.games import Unsearchable, search
from tdlab.exact.score import ACCURACY
from tdlab.scoring.evaluation import evaluate

AT_ONCE = 1 << 22  # values that are read in one go


@dataclass(frozen=True)
class GameVerdict:
    """Values are the agent's, against the opponent who does best against it. They need a search of the game.

    Attributes:
        values: When it moves first and, in a game for two, second. `optimal_values` are those of best play.
        start_value: Their mean; `optimal_start_value` likewise, and `gap` is the difference.
        mean: Where the game cannot be searched, the mean return in simulation, with its 95% `interval`.
    """

    verdict: tuple[str, ...] = field(repr=False)
    values: tuple[float, ...] | None = None
    optimal_values: tuple[float, ...] | None = None
    start_value: float | None = None
    optimal_start_value: float | None = None
    gap: float | None = None
    mean: float | None = None
    interval: tuple[float, float] | None = None
    rms_error: None = field(default=None, repr=False)

    def __str__(self) -> str:
        return "\n".join(self.verdict)


def check_game(agent: Agent) -> GameVerdict:
    game = agent.env
    try:
        if game.limit:
            raise Unsearchable("its limit makes best play depend on the time")
        tree = search(game)
    except Unsearchable as reason:
        trial = evaluate(agent, 1000 if game.compiled else 100)
        line = f"Best play is unknown, as {game.name} cannot be searched: {reason}."
        return GameVerdict((line, str(trial)), mean=trial.mean, interval=trial.interval)
    step = max(AT_ONCE // game.n_actions, 1)
    lots = (tree.positions[i : i + step] for i in range(0, len(tree.positions), step))
    policy, sides = np.concatenate([agent.values(lot).argmax(axis=1) for lot in lots]), (1, -1)[: game.players]
    best = tree.value(agent.gamma)
    optimal = tuple(side * best + 0.0 for side in sides)
    values = tuple(side * tree.value(agent.gamma, policy, player) + 0.0 for player, side in enumerate(sides))
    gap = max(float(np.mean(optimal) - np.mean(values)), 0.0)
    whose = "Against the best reply to it, the" if game.players == 2 else "The"
    loss = "loses nothing to best play" if gap <= ACCURACY * max(abs(best), 1e-3) else f"is {gap:.3g} below best play"
    lines = [f"{whose} greedy policy {loss}. All {len(tree.positions):,} positions were searched."]
    for order, value, most in zip(("first", "second"), values, optimal, strict=False):
        subject = f"Moving {order} it" if game.players == 2 else "It"
        lines.append(f"{subject} is worth {value:.4g}, and best play {most:.4g}.")
    return GameVerdict(tuple(lines), values, optimal, float(np.mean(values)), float(np.mean(optimal)), gap)
