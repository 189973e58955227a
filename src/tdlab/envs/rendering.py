"""Pictures of where an episode stands in a finite model."""

import copy
from typing import Any

from tdlab.envs.layout import Layout


def as_text(layout: Layout | None, state: int, label: Any) -> str:
    """A grid's map with @ for the agent, or else the state's label."""
    if layout is None:
        return f"{label}\n"
    rows, (row, column) = list(layout.cells), divmod(state, layout.shape[1])
    rows[row] = f"{rows[row][:column]}@{rows[row][column + 1 :]}"
    return "\n".join(rows) + "\n"


class Painter:
    """Has the Gymnasium environment that a model was read from draw the model's states."""

    def __init__(self, core: Any) -> None:
        self.core = copy.copy(core)

    def __call__(self, state: int, label: Any, action: int | None) -> Any:
        core = self.core
        if hasattr(core, "P"):
            core.s, core.lastaction = state, action
        else:  # Blackjack, where a natural has the sum 31
            total, card, ace = label
            core.player, core.dealer = [1, min(total, 21) - 11] if ace else [total - 2, 2], [card, 2]
            core.dealer_top_card_suit, core.dealer_top_card_value_str = "S", {1: "A", 10: "K"}.get(card, str(card))
        return core.render()

    def close(self) -> None:
        self.core.close()
