"""Connect Four on an n-tuple network (after Thill, Koch and Konen 2012), against a search four moves deep.

python examples/connect_four.py
"""

import numpy as np

import tdlab as td

ROWS, COLUMNS = 6, 7
STEPS = 20_000_000


def turn(board):
    return np.count_nonzero(board) % 2


def legal(board, column):
    return board[ROWS - 1, column] == 0


def drop(board, column):
    row, colour = 0, 1 + turn(board)
    while board[row, column]:
        row += 1
    board[row, column] = colour
    for up, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        if run(board, row, column, up, right) + run(board, row, column, -up, -right) >= 3:
            return board, 1.0, True
    return board, 0.0, np.count_nonzero(board) == board.size


def run(board, row, column, up, right):
    """How many discs of one colour follow this one."""
    length, r, c = 0, row + up, column + right
    while 0 <= r < ROWS and 0 <= c < COLUMNS and board[r, c] == board[row, column]:
        length, r, c = length + 1, r + up, c + right
    return length


def snakes(count=70, length=8):
    """Groups of neighbouring cells, each found by a random walk, and looked up in the mirror too."""
    rng, cells, groups = np.random.default_rng(0), np.arange(ROWS * COLUMNS).reshape(ROWS, COLUMNS), []
    for _ in range(count):
        place, group = rng.integers(cells.shape), set()
        while len(group) < length:
            group.add(cells[*place])
            place = np.clip(place + rng.integers(-1, 2, 2), 0, (ROWS - 1, COLUMNS - 1))
        groups.append(sorted(group))
    return td.NTuple(groups, symmetries=[cells.ravel(), cells[:, ::-1].ravel()])


def worth(board, column, depth, enough=1):
    """The mover's result if both play their best for `depth` moves. `enough` is a reply that rules this move out."""
    after, reward, over = drop(board.copy(), column)
    if over or depth == 1:
        return reward
    best = -1
    for reply in range(COLUMNS):
        if best < enough and legal(after, reply):
            best = max(best, worth(after, reply, depth - 1, -best))
    return -best


def search(board, rng):
    results = {column: worth(board, column, 4) for column in range(COLUMNS) if legal(board, column)}
    return rng.choice([column for column in results if results[column] == max(results.values())])


game = td.Game(
    drop,
    legal=legal,
    turn=turn,
    start=np.zeros((ROWS, COLUMNS), int),
    positions=3,
    actions=COLUMNS,
    name="connect four",
)


def learn(steps=STEPS, seed=None):
    alpha = td.LinearDecay(0.3, 0.03, steps=steps)
    return td.QLearning(game, features=snakes(), alpha=alpha, epsilon=0.1, lam=0.5, seed=seed).learn(steps)


if __name__ == "__main__":
    print(td.evaluate(learn(), episodes=200, opponent=search))
