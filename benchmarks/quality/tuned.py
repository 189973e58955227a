"""The problems on which the defaults were tuned, as their owners write them."""

import math
from dataclasses import dataclass
from functools import partial

import gymnasium as gym
import numpy as np

import tdlab as td


@dataclass(frozen=True)
class Costs:
    holding: float = 1.0
    penalty: float = 4.0


def lost_sales(lead=4, penalty=4.0):
    """Zipkin (2008). The state is the stock, then the orders on their way."""
    costs = Costs(penalty=penalty)

    def step(state, order, rng):
        stock, *pipeline = state
        demand = rng.poisson(5)
        left = max(stock - demand, 0)
        pipeline = pipeline + [order]  # noqa: RUF005 (as its owner wrote it)
        cost = costs.holding * left + costs.penalty * max(demand - stock, 0)
        return (min(left + pipeline[0], 30), *pipeline[1:]), -cost, False

    return td.Simulator(step, start=(0,) * lead, states=(31,) + (11,) * (lead - 1), actions=11, continuing=True)


def bus():
    """Rust (1987): when to replace an engine. Random actions almost never let the mileage grow."""

    def step(miles, replace, rng):
        cost = 10.075 if replace else 0.002293 * miles
        u = rng.random()
        return min((0 if replace else miles) + (u > 0.3919) + (u > 0.9872), 89), -cost, False

    return td.Simulator(step, states=90, actions=2, continuing=True)


def seats():
    """Price 50 seats over 200 periods, for the most revenue."""

    def step(state, price, rng):
        period, left = state
        sold = rng.random() < 0.9 * math.exp(-price / (120 + period))
        return (period + 1, left - sold), price * sold, period == 199 or left == sold

    return td.Simulator(step, start=(0, 50), states=(201, 51), actions=[100, 150, 200, 300, 400])


RATES = {"arrival": 0.48, "fast": 0.35, "fee": 10.0, "waiting": 0.1}


def queues():
    """Turn each arrival away, or send it to the fast server or the slow one."""

    def step(state, action, rng):
        lengths, u = list(state), rng.random()
        reward = -RATES["waiting"] * sum(lengths)
        if u < RATES["arrival"]:
            if action and lengths[action - 1] < 15:
                lengths[action - 1] += 1
                reward += RATES["fee"]
        else:
            server = 0 if u < RATES["arrival"] + RATES["fast"] else 1
            lengths[server] = max(lengths[server] - 1, 0)
        return tuple(lengths), reward, False

    return td.Simulator(step, start=(0, 0), states=(16, 16), actions=3, continuing=True)


def _shop_step(stock, order, rng, shift):
    sold = min(stock + order, rng.choice(5, p=[0.1, 0.2, 0.4, 0.2, 0.1]))
    left = stock + order - sold
    return left, 5.0 * sold - 2.0 * order - 3.0 * (order > 0) - 0.5 * left + shift, False


def shop(shift=1000.0, gamma=0.999):
    """The manual's shop. A constant added to every reward changes no decision."""
    step = partial(_shop_step, shift=shift)
    return td.Simulator(step, states=7, actions=7, legal=lambda stock: range(7 - stock), continuing=True, gamma=gamma)


def patience():
    """1 now, or 1,000 after 15 steps."""

    def step(waited, wait, rng):
        if not wait:
            return 0, 1.0, False
        return (0, 1000.0, False) if waited == 14 else (waited + 1, 0.0, False)

    return td.Simulator(step, states=15, actions=2, continuing=True)


def put():
    """Longstaff and Schwartz (2001), first row of Table 1: an American put with 50 dates."""

    def step(state, exercise, rng):
        date, price = state
        if exercise or date == 50:
            return state, max(40 - price, 0.0), True
        return (date + 1, price * math.exp(0.04 / 50 + 0.2 / 50**0.5 * rng.normal())), 0.0, False

    return td.Simulator(step, start=(0.0, 36.0), states=[(0, 50), (10.0, 80.0)], actions=2, gamma=math.exp(-0.06 / 50))


def battery():
    """Buy low and sell high, with five levels of charge and a price that reverts to its mean."""

    def step(state, action, rng):
        charge, price = state
        move = np.clip(charge + action, 0, 4) - charge
        cash = -price * move * (1 if move > 0 else 0.9)
        return (charge + move, 50 + 0.8 * (price - 50) + 10 * rng.normal()), cash, False

    return td.Simulator(step, start=(0.0, 50.0), states=[(0, 4), (0.0, 100.0)], actions=[-1, 0, 1], continuing=True)


def fishery():
    """Set a quota. A stock that is fished out never returns."""

    def step(stock, quota, rng):
        caught = min(quota, stock)
        left = stock - caught
        return min(left + rng.poisson(0.4 * left * (1 - left / 60)), 60), caught - 0.02 * caught**2, False

    return td.Simulator(step, start=30, states=61, actions=[0, 2, 4, 6, 8, 12, 20], continuing=True)


def auctions():
    """Spend a budget of 40 on 30 second-price auctions for clicks."""

    def step(state, bid, rng):
        left, budget, quality = state
        price = rng.integers(1, 7)
        won = price <= min(bid, budget)
        clicked = won and rng.random() < 0.1 + 0.2 * quality
        return (left - 1, budget - price * won, rng.integers(3)), float(clicked), left == 1

    return td.Simulator(step, start=(30, 40, 1), states=(31, 41, 3), actions=7)


class Tank(gym.Env):
    """Hold a level within 1 of 60, on a gauge that reads 0 to 200. The best return is 20."""

    observation_space = gym.spaces.Box(0, 200, (1,), np.float32)
    action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.clock = 60.0, 0
        return np.float32([self.level]), {}

    def step(self, action):
        self.level += action - 1 + self.np_random.uniform(-0.45, 0.45)
        self.clock += 1
        return np.float32([self.level]), 1.0 if abs(self.level - 60) <= 1 else -1.0, False, self.clock == 20, {}
