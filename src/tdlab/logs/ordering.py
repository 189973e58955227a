"""The order in which a log's rows happened."""

from collections.abc import Callable

import numpy as np

from tdlab.logs.columns import option
from tdlab.logs.log import Array

Cells = dict[str, Array]  # by role, an entry for each row
Refuse = Callable[[Array, str, str], None]  # these rows, for this role's cell, by this rule


def clock_of(cells: Cells) -> str | None:
    return next((role for role in ("step", "time") if role in cells), None)


def in_order(cells: Cells, refuse: Refuse) -> tuple[Cells, list[str]]:
    """Each episode's rows together and oldest first, with `row` saying where they were if any moved; and notes."""
    notes, clock = [], clock_of(cells)
    if "episode" in cells and np.count_nonzero(np.diff(cells["episode"])) > cells["episode"].max():
        rank = np.unique(cells["episode"], return_index=True)[1][cells["episode"]]  # each episode's first row
        grouped = _moved(cells, np.argsort(rank, kind="stable"))
        # Runs that each number their episodes from 0 are best left as they are, where next states can link the rows.
        if "step" not in cells or "next_state" not in cells or not _repeats(_sorted(grouped, "step"), "step").any():
            cells, notes = grouped, ["The rows were put in order of episode."]
    if _is_newest_first(cells):
        cells = _moved(cells, np.arange(len(cells["reward"]))[::-1])
        notes.append("The newest rows came first, so their order was reversed.")
    if clock and (back := same_episode(cells) & (cells[clock][1:] < cells[clock][:-1])).any():
        restarts = "episode" not in cells and (clock == "step" or back.mean() < 0.4)
        ordered = _sorted(cells, clock)
        if not (restarts or (clock == "step" and "next_state" in cells and _repeats(ordered, clock).any())):
            cells = ordered
            notes.append(f"The rows were put in order of {clock}.")
            if clock == "time" and "next_state" not in cells:
                refuse(
                    _as_read(cells, _repeats(cells, clock)),
                    clock,
                    f"another row has the same, and they are not in order; say which came first with {option('step')}",
                )
    if clock == "step" and "episode" in cells and "next_state" not in cells:
        rule = f"its episode has that step already; name all that tells episodes apart with {option('episode')}"
        refuse(_as_read(cells, _repeats(cells, clock)), clock, rule)
    return cells, notes


def same_episode(cells: Cells) -> Array:
    """(rows - 1,) whether the following row has the same episode number, if they have any."""
    return np.diff(cells["episode"]) == 0 if "episode" in cells else np.ones(len(cells["reward"]) - 1, bool)


def leads_to(next_state: Array, state: Array) -> Array:
    same = next_state == state
    return same if same.ndim == 1 else same.all(axis=1)


def _as_read(cells: Cells, rows: Array) -> Array:
    return rows[cells["row"].argsort()] if "row" in cells and rows.any() else rows


def _moved(cells: Cells, order: Array) -> Cells:
    return {"row": order} | {role: column[order] for role, column in cells.items()}


def _sorted(cells: Cells, clock: str) -> Cells:
    together = np.append(0, np.cumsum(~same_episode(cells)))
    return _moved(cells, np.lexsort((cells[clock], together)))


def _repeats(cells: Cells, clock: str) -> Array:
    return np.append(False, same_episode(cells) & (cells[clock][1:] == cells[clock][:-1]))


def _is_newest_first(cells: Cells) -> bool:
    """By its steps or times; or else by how its states chain; or else by where its end flags are."""
    together = same_episode(cells)

    def count(links: Array) -> int:
        return int(np.count_nonzero(together & links))

    if clock := clock_of(cells):
        later, earlier = count(cells[clock][1:] > cells[clock][:-1]), count(cells[clock][1:] < cells[clock][:-1])
        if later or earlier:
            return earlier > later
    if "next_state" in cells:
        state, next_state = cells["state"], cells["next_state"]
        if (forward := count(leads_to(next_state[:-1], state[1:]))) == np.count_nonzero(together):
            return False
        backward, links = count(leads_to(next_state[1:], state[:-1])), int(together.sum())
        return backward > forward and (backward == links or (backward > links / 2 and backward > 2 * forward))
    flagged = [cells[role] for role in ("terminated", "truncated", "done") if role in cells]
    if "episode" not in cells or not flagged:
        return False
    ended = np.any(flagged, axis=0)
    return count(ended[:-1] & np.append(True, ~together[:-1])[: len(together)]) > 2 * count(ended[1:])
