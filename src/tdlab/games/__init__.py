"""Games: tic-tac-toe, 2048, and repeated games in which learners compete.

Example:
    >>> game = td.games.markets.prisoners_dilemma()
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["markets", "tictactoe", "twenty48"])
