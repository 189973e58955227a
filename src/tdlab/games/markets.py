"""The built-in repeated games."""

import math
from typing import Any

import numpy as np

from tdlab.errors import InputError, count, number, require_room
from tdlab.games.repeated import RepeatedGame
from tdlab.jit import Array
from tdlab.methods.choices import ExponentialDecay


def prisoners_dilemma(memory: int = 1, gamma: float = 0.95) -> RepeatedGame:
    """The repeated prisoner's dilemma, with Axelrod's payoffs.

    Args:
        memory: How many past rounds the players remember.
        gamma: The discount.

    Example:
        >>> game = td.games.markets.prisoners_dilemma(memory=2)
    """
    payoffs = [[(3, 3), (0, 5)], [(5, 0), (1, 1)]]
    return RepeatedGame(payoffs, memory=memory, levels=["cooperate", "defect"], gamma=gamma, name="prisoners-dilemma")


class Pricing(RepeatedGame):
    """Equal firms set prices under logit demand, as in Calvano, Calzolari, Denicolo and Pastorello (2020).

    Args:
        firms: How many compete.
        prices: How many each can choose from, evenly spaced around the Nash and the monopoly price.
        cost: Of making one unit.
        quality: Of each firm's product.
        outside: The quality of buying nothing.
        mu: How different the products are. Near 0, the cheapest takes the whole market.
        margin: How far the prices go beyond those two, as a share of the distance between them.
        memory: How many past rounds the firms remember.
        gamma: The discount.

    Example:
        >>> game = td.games.markets.Pricing(prices=5)
    """

    def __init__(
        self,
        *,
        firms: int = 2,
        prices: int = 15,
        cost: float = 1,
        quality: float = 2,
        outside: float = 0,
        mu: float = 0.25,
        margin: float = 0.1,
        memory: int = 1,
        gamma: float = 0.95,
    ) -> None:
        from scipy.optimize import brentq

        firms, prices = count("firms", firms, 2, 16), count("prices", prices, 2, 10_000)
        require_room(f"{prices} prices for {firms} firms", 64 * firms * prices**firms)
        self.cost, self.mu = number("cost", cost), number("mu", mu, 0, above=True)
        self.appeal = number("quality", quality) - number("outside", outside)
        if abs(self.appeal - cost) > 200 * mu:
            raise InputError(f"mu {mu} is too small beside quality - outside - cost; demand would be all or nothing")

        def price(own_share: int) -> float:
            """Where markup * (1 - share) = mu, for a seller that owns so many of the products."""
            return brentq(
                lambda p: (p - cost) * (1 - own_share * self.shares(np.full(firms, p))[0]) - mu, cost, cost + 500 * mu
            )

        self.nash_price, self.monopoly_price = ends = price(1), price(firms)
        self.nash_profit, self.monopoly_profit = (float(self.profits(np.full(firms, p))[0]) for p in ends)
        reach = number("margin", margin, 0) * (self.monopoly_price - self.nash_price)
        levels = np.linspace(self.nash_price - reach, self.monopoly_price + reach, prices)
        payoffs = self.profits(np.stack(np.meshgrid(*[levels] * firms, indexing="ij"), axis=-1))
        if number("gamma", gamma, 0, 1) == 1:
            raise InputError("gamma must be below 1, as pricing never ends")
        super().__init__(payoffs, memory=memory, levels=levels.tolist(), gamma=gamma, name="pricing")

    def shares(self, prices: Array) -> Array:
        odds = np.exp((self.appeal - prices) / self.mu)
        return odds / (1 + odds.sum(axis=-1, keepdims=True))

    def profits(self, prices: Array) -> Array:
        return (prices - self.cost) * self.shares(prices)

    def profit_gain(self, profit: Any) -> Any:
        """0 at the Nash profit, and 1 at the monopoly one."""
        return (profit - self.nash_profit) / (self.monopoly_profit - self.nash_profit)


def as_published(game: RepeatedGame, alpha: float = 0.15, beta: float = 4e-6) -> list[dict[str, Any]]:
    """The players of Calvano and others (2020), for `td.compete`.

    They explore with epsilon = exp(-beta * t), and each action's value starts at what it earns against random play.

    Args:
        game: The game that they will play.
        alpha: The step size.
        beta: How fast exploration decays.

    Example:
        >>> players = td.games.markets.as_published(td.games.markets.Pricing(prices=5))
    """
    epsilon = ExponentialDecay(1, 0, factor=math.exp(-number("beta", beta, 0, 100)), per="step")
    players = []
    for player, actions in enumerate(game.actions):
        payoffs = np.moveaxis(game.payoffs[0, :, player].reshape(game.actions), player, 0).reshape(actions, -1)
        q0 = np.tile(payoffs.mean(axis=1) / max(1 - game.gamma, 1e-9), (game.n_states, 1))
        players.append({"alpha": alpha, "epsilon": epsilon, "q0": q0})
    return players
