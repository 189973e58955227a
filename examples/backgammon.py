"""TD-Gammon (Tesauro 1995): TD(lambda) on a network learns backgammon from random weights, by playing itself.

A position is seen by the player who is to move. It has that player's 26 counts of checkers, from those borne off (0),
over the points (1 to 24), to the bar (25); then the opponent's, counted from the other end; and then the dice.
There is no doubling, and every win counts 1.

python examples/backgammon.py
"""

import numpy as np

import tdlab as td

OFF, BAR, THEIRS, DICE = 0, 25, 26, 52
STEPS = 8_000_000


def start(rng):
    position = np.zeros(54, np.int64)
    for point, checkers in ((24, 2), (13, 5), (8, 3), (6, 5)):
        position[point] = position[THEIRS + point] = checkers
    first = rng.integers(6)
    position[DICE], position[DICE + 1] = 1 + first, 1 + (first + rng.integers(1, 6)) % 6  # never a double
    return position


def roll(position, rng):
    position[DICE], position[DICE + 1] = rng.integers(1, 7), rng.integers(1, 7)
    return position, 0.0, False


def with_die(plays, die):
    """Every way to go on by one die. A play is a position, and the point that its latest checker left.

    Checkers further back move first, so that the same moves are not tried in every order.
    """
    longer = []
    for position, latest in plays:
        rearmost = BAR
        while rearmost and not position[rearmost]:
            rearmost -= 1
        for point in range(min(rearmost, latest), BAR - 1 if rearmost == BAR else OFF, -1):
            to = max(point - die, OFF)
            facing = THEIRS + BAR - to
            may_bear_off = rearmost <= 6 and point in (die, rearmost)
            if position[point] and (position[facing] < 2 if to else may_bear_off):
                after = position.copy()
                after[point], after[to] = after[point] - 1, after[to] + 1
                if to and after[facing]:
                    after[facing], after[THEIRS + BAR] = 0, after[THEIRS + BAR] + 1
                longer.append((after, point))
    return longer


def moves(position):
    """As many dice must be played as can be, and if that is one, the higher."""
    high, low = max(position[DICE], position[DICE + 1]), min(position[DICE], position[DICE + 1])
    plays = [(position, BAR)]
    if high == low:
        for _ in range(4):
            plays = with_die(plays, high) or plays
    else:
        by_high, by_low = with_die(plays, high), with_die(plays, low)
        plays = with_die(by_high, low) + with_die(by_low, high) or by_high or by_low or plays
    found = []
    for after, _ in plays:
        turned = np.zeros(54, np.int64)
        for i in range(THEIRS):
            turned[i], turned[THEIRS + i] = after[THEIRS + i], after[i]
        if high == low or is_new(turned, found):
            found.append(turned)
    return found


def is_new(position, others):
    for other in others:
        i = DICE - 1
        while i >= 0 and other[i] == position[i]:
            i -= 1
        if i < 0:
            return False
    return True


def outcome(position):
    won = position[THEIRS + OFF] == 15
    return 1.0 * won, won


def raw(position):
    """Tesauro's encoding, less its two units for whose turn it is: four units a point, the bar, and those borne off."""
    x = np.zeros(196)
    for side in range(2):
        for point in range(1, BAR):
            checkers, first = position[side * THEIRS + point], 98 * side + 4 * (point - 1)
            for unit in range(min(checkers, 3)):
                x[first + unit] = 1.0
            x[first + 3] = max(checkers - 3, 0) / 2
        x[98 * side + 96], x[98 * side + 97] = position[side * THEIRS + BAR] / 2, position[side * THEIRS + OFF] / 15
    return x


game = td.Game(
    moves=moves, outcome=outcome, respond=roll, start=start, features=raw, actions=2500, players=2, name="backgammon"
)


def learn(steps=STEPS, seed=None):
    """The dice do all the exploring."""
    alpha = td.LinearDecay(0.1, 0.002, steps=steps)
    return td.Sarsa(game, features=td.MLP(64), lam=0.7, alpha=alpha, epsilon=0, seed=seed).learn(steps)


if __name__ == "__main__":
    agent = learn()
    agent.save("backgammon.npz")
    print(td.evaluate(agent, opponent="random"))
    print(td.evaluate(agent, opponent=learn(STEPS // 20)))
