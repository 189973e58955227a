"""Problems of other kinds, written after the defaults were fixed. Whoever tunes on one should replace it."""

import math

import tdlab as td


def machine():
    """Run, service or overhaul a machine that wears, and that yields less as it does."""

    def step(wear, action, rng):
        if action == "overhaul" or wear == 11:
            return 0, -120.0 if wear == 11 else -45.0, False
        if action == "service":
            return max(wear - rng.integers(1, 4), 0), -8.0, False
        return min(wear + rng.binomial(2, 0.08 + 0.01 * wear), 11), 10.0 - 0.6 * wear, False

    return td.Simulator(step, states=12, actions=["run", "service", "overhaul"], continuing=True)


def secretary():
    """Hire the best of 40, who are seen one at a time."""

    def step(state, hire, rng):
        seen, best_so_far = state
        if hire or seen == 40:
            return state, float(best_so_far and rng.random() < seen / 40), True
        return (seen + 1, int(rng.random() < 1 / (seen + 1))), 0.0, False

    return td.Simulator(step, start=(1, 1), states=(41, 2), actions=2)


def gambler():
    """Turn 13 into 50 at unfair odds."""

    def step(capital, stake, rng):
        capital += stake if rng.random() < 0.4 else -stake
        return capital, float(capital >= 50), capital <= 0 or capital >= 50

    def legal(capital):
        return range(1, max(min(capital, 50 - capital), 1) + 1)

    return td.Simulator(step, start=13, states=51, actions=range(1, 26), legal=legal)


def pig():
    """Reach 40 alone in the fewest turns."""

    def step(state, roll, rng):
        banked, held = state
        if not roll:
            return (banked + held, 0), -1.0, False
        die = rng.integers(1, 7)
        if die == 1:
            return (banked, 0), -1.0, False
        won = banked + held + die >= 40
        return (banked, held + die), -1.0 * won, won

    return td.Simulator(step, start=(0, 0), states=(40, 40), actions=2)


def platelets():
    """Order units that keep for three days, and issue the oldest first."""

    def step(state, order, rng):
        old, middle = state
        demand = rng.poisson(4)
        wasted, demand = max(old - demand, 0), max(demand - old, 0)
        middle, demand = max(middle - demand, 0), max(demand - middle, 0)
        fresh, short = max(order - demand, 0), max(demand - order, 0)
        return (middle, fresh), -(3.0 * order + 7.0 * wasted + 12.0 * short + middle + fresh), False

    return td.Simulator(step, start=(0, 0), states=(11, 11), actions=11, continuing=True)


def reservoir():
    """Release water for power, which sells best in the months when least flows in."""

    def step(state, release, rng):
        month, level = state
        release = min(release, level)
        season = math.sin(2 * math.pi * month / 12)
        level = min(level - release + rng.binomial(6, 0.45 + 0.35 * season), 30)
        return ((month + 1) % 12, level), (50 - 20 * season) * release**0.8, False

    return td.Simulator(step, start=(0, 15), states=(12, 31), actions=8, continuing=True)


def sensors():
    """Poll one of three sensors over lossy links, to keep the readings fresh."""

    def step(ages, polled, rng):
        heard = rng.random() < (0.9, 0.6, 0.4)[polled]
        a, b, c = min(ages[0] + 1, 14), min(ages[1] + 1, 14), min(ages[2] + 1, 14)
        if heard:
            a, b, c = (0 if polled == 0 else a), (0 if polled == 1 else b), (0 if polled == 2 else c)
        return (a, b, c), -(1.0 * a + 2.0 * b + 1.5 * c), False

    return td.Simulator(step, start=(0, 0, 0), states=(15, 15, 15), actions=3, continuing=True)


def savings():
    """Consume or save, when a job can be lost."""

    def step(state, spend, rng):
        wealth, employed = state
        employed = int(rng.random() < (0.92 if employed else 0.3))
        return (min(wealth - spend + 1 + 5 * employed, 59), employed), math.log(spend), False

    def legal(state):
        return range(1, min(max(state[0], 1), 10) + 1)

    return td.Simulator(step, start=(5, 1), states=(60, 2), actions=range(1, 11), legal=legal, gamma=0.97)


def trial():
    """Give 16 patients one of two treatments, learning which works as it goes."""

    def step(state, arm, rng):
        a, b, c, d = state
        cured = rng.random() < ((c + 1) / (c + d + 2) if arm else (a + 1) / (a + b + 2))
        after = (a, b, c + cured, d + 1 - cured) if arm else (a + cured, b + 1 - cured, c, d)
        return after, float(cured), a + b + c + d == 15

    return td.Simulator(step, start=(0, 0, 0, 0), states=(17, 17, 17, 17), actions=2)


def rover():
    """Drive out for ore that is richer further off, and get home before the battery is flat."""

    def step(state, action, rng):
        place, charge, load = state
        if action == "dig":
            load = min(load + (rng.random() < place / 10), 6)
        else:
            place = min(max(place + (1 if action == "out" else -1), 0), 10)
        charge -= 1 + (rng.random() < 0.15)
        if place == 0 and load:
            return state, 1000.0 * load, True
        return (place, max(charge, 0), load), -5000.0 * (charge <= 0), charge <= 0

    return td.Simulator(step, start=(0, 28, 0), states=(11, 29, 7), actions=["out", "back", "dig"])


def churn():
    """Offer discounts to a subscriber who may leave in any month."""

    def step(state, discount, rng):
        mood, spoiled = state
        if rng.random() < 0.01 + 0.025 * (6 - mood):
            return state, 0.0, True
        lift = rng.random() < discount / (12 + 6 * spoiled)
        mood = min(max(mood + lift - (rng.random() < 0.15), 0), 6)
        spoiled = min(spoiled + 1, 4) if discount else max(spoiled - 1, 0)
        return (mood, spoiled), 20.0 - discount, False

    return td.Simulator(step, start=(3, 0), states=(7, 5), actions=[0, 4, 10])


def insurer():
    """Pay dividends out of a reserve. Ruin is for ever."""

    def step(reserve, dividend, rng):
        if reserve == 0:
            return 0, 0.0, False
        paid = min(dividend, reserve - 1)
        return min(max(reserve - paid + 3 - rng.poisson(2), 0), 40), 1e6 * paid, False

    return td.Simulator(step, start=5, states=41, actions=5, continuing=True, gamma=0.995)


PROBLEMS = [machine, churn, secretary, gambler, pig, platelets, reservoir, insurer, sensors, savings, trial, rover]
