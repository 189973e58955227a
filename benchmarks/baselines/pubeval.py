"""Tesauro's pubeval and GNU Backgammon's move generator, from the package gnubg-nn.

That has no build for a Python after 3.13, so this file runs as a process of its own, under GNUBG_PYTHON.
It reads lines of [opponent's points, mover's points, dice, whether to list every move in place of pubeval's].
"""

import json
import sys

import gnubg_nn as gnubg

for line in sys.stdin:
    *board, dice, wants_all = json.loads(line)
    if wants_all:
        answer = [gnubg.board_from_position_key(key) for key in gnubg.moves(board, *dice)]
    else:
        try:
            answer = gnubg.pub_best_move(board, *dice)
        except RuntimeError:  # there is no move
            answer = []
    print(json.dumps(answer), flush=True)
