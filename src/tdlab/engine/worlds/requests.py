"""What the loop can ask of a game's rules. Kept apart so that describing a game does not import Numba."""

OPS = 5
MOVE_OP, LEGAL_OP, RESPOND_OP, CANONICAL_OP, STUCK_OP = range(OPS)
