"""Pig, where a player may move again. Roll a die as often as you dare: a 1 loses the stake, and holding banks it.

python examples/pig.py
"""

import tdlab as td

ROLL, HOLD = range(2)


def pig(goal=50):
    def move(position, action):
        first, second, stake, player, _ = position
        if action == ROLL:
            return (first, second, stake, player, 1), 0.0, False
        return (first + stake * (player == 0), second + stake * (player == 1), 0, 1 - player, 0), 0.0, False

    def throw(position, rng):
        first, second, stake, player, rolling = position
        die = rng.integers(1, 7) if rolling else 0
        if die == 1:
            return (first, second, 0, 1 - player, 0), 0.0, False
        won = (second if player else first) + stake + die >= goal
        return (first, second, stake + die, player, 0), 1.0 * won, won

    return td.Game(
        move,
        respond=throw,
        turn=lambda position: position[3],
        start=(0, 0, 0, 0, 0),
        positions=(goal, goal, goal, 2, 2),
        actions=2,
        name="pig",
    )


def hold_at_20(position):
    return HOLD if position[2] >= 20 else ROLL


if __name__ == "__main__":
    agent = td.QLearning(pig()).learn()
    print(td.evaluate(agent, episodes=10_000, opponent=hold_at_20))
    td.check(agent)
