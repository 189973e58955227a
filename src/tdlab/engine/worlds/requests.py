"""What the loop asks of a game's rules. Kept apart so that describing a game does not import Numba.

The answer is a row of floats. That to OPEN or RESPOND is the reward, whether the game is over, and if it is not, the
position's cells. That to LIST is a record for each move: its fields, its afterstate's cells, and then the cells of
that one's symmetric form, or for DESCRIBE its features, padded to that length.
"""

OPEN, RESPOND, LIST, DESCRIBE = range(4)
REWARD, SIGN, SIDE, MOVER, FIELDS = range(5)
