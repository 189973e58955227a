"""How to draw a model whose states are the cells of a grid."""

from typing import NamedTuple


class Layout(NamedTuple):
    """Plain data, so that it saves as JSON. State number = row * columns + column."""

    cells: list[str]  # one string per row: . open, # wall, S start, G goal, C cliff, H hole, J jump
    moves: list[tuple[int, int]]  # (down, right) for each action
    wind: list[int]  # upward push in each column

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.cells), len(self.cells[0])
