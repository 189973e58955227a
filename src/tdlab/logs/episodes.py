"""From the rows of one table to steps in episodes."""

from typing import Any

import numpy as np

from tdlab.io.sources import Source
from tdlab.logs.columns import option
from tdlab.logs.labelling import NOTHING
from tdlab.logs.log import UNKNOWN, Array, counted, is_unknown

Cells = dict[str, Array]  # by role, an entry for each row


def in_episodes(
    table: Source, found: dict[str, list[int]], cells: Cells, actions: list[Any]
) -> tuple[Cells, list[str]]:
    """The same roles for each step, with next_state, terminated and last among them, and what was assumed."""
    notes = []

    def refuse(bad: Array, role: str, rule: str) -> None:
        if bad.any():
            table.refuse(bad[cells["row"].argsort()] if "row" in cells else bad, found[role][0], rule)

    if (order := _order(cells)) is not None:
        cells = {role: column[order] for role, column in cells.items()} | {"row": order}
        notes.append(f"The rows were put in order of episode{' and step' * ('step' in cells)}.")
    goes_on = _goes_on(cells)
    if "step" in cells and "episode" in cells and "next_state" not in cells:
        repeated = np.roll(goes_on & (cells["step"] == np.roll(cells["step"], -1)), 1)
        refuse(
            repeated,
            "step",
            f"its episode has that step already; name all that tells episodes apart with {option('episode')}",
        )
    terminated, flagged = _end_flags(cells)

    closing = _closing(cells, actions, goes_on, flagged)
    refuse(np.isnan(cells["reward"]) & ~closing, "reward", "only a row that closes an episode may have no reward")
    if "action" in cells:
        refuse((cells["action"] == UNKNOWN) & ~closing, "action", "only a row that closes an episode may have none")
    closed = np.roll(closing, -1)
    state = cells["state"]
    if "next_state" in cells:
        differs = cells["next_state"][:-1] != state[1:]
        breaks = goes_on[:-1] & ~flagged[:-1] & (differs if state.ndim == 1 else differs.any(axis=1))
        goes_on[:-1] &= ~breaks
        if "episode" not in cells:
            notes.append("There is no episode column, so rows share an episode while each starts where the last led.")
        elif breaks.any():
            notes.append(
                f"Episodes were split at {counted(breaks.sum(), 'row')} whose next state is not the next row's."
            )
    else:
        cells["next_state"] = np.roll(state, -1, axis=0)
        cells["next_state"][(~goes_on | flagged) & ~closed] = UNKNOWN if state.ndim == 1 else np.nan
        notes.append("There is no next state, so it was taken from the following row of the episode.")
    cells["terminated"], cells["last"] = terminated, ~goes_on | flagged | closed
    if closing.any():
        for role in {"terminated", "truncated"} & cells.keys():
            cells[role] = cells[role] | (closed & np.roll(cells[role], -1))
        cells = {role: column[~closing] for role, column in ({"row": np.arange(table.size)} | cells).items()}
        notes.append(f"{counted(closing.sum(), 'row')} with no action or reward only gave an episode's final state.")
    return cells, notes


def _order(cells: Cells) -> Array | None:
    """The order that brings each episode's rows together, by step if they have one. None if they are so already."""
    if "episode" not in cells:
        return None
    episode, step = cells["episode"], cells.get("step")
    changes = episode[1:] != episode[:-1]
    together = np.count_nonzero(changes) == episode.max()
    if together and (step is None or (changes | (step[1:] > step[:-1])).all()):
        return None
    rank = np.unique(episode, return_index=True)[1][episode]  # each episode's first row
    if step is None:
        return np.argsort(rank, kind="stable")
    order = np.lexsort((step, rank))
    repeats = ((np.diff(rank[order]) == 0) & (np.diff(step[order]) == 0)).any()
    # Runs that each number their episodes from 0 are best left as they are, where next states can link the rows.
    return None if repeats and "next_state" in cells else order


def _goes_on(cells: Cells) -> Array:
    """Whether the following row has the same episode number, or else a later step."""
    goes_on = np.ones(len(cells["reward"]), bool)
    if "episode" in cells:
        goes_on[:-1] = cells["episode"][1:] == cells["episode"][:-1]
    elif "step" in cells:
        goes_on[:-1] = cells["step"][1:] >= cells["step"][:-1]
    goes_on[-1] = False
    return goes_on


def _end_flags(cells: Cells) -> tuple[Array, Array]:
    """Which rows terminate, and which end their episode in any way. `done` covers both ways."""
    never = np.zeros(len(cells["reward"]), bool)
    done, truncated = cells.get("done", never), cells.get("truncated", never)
    terminated = cells.get("terminated", done & ~truncated)
    return terminated, terminated | truncated | done


def _closing(cells: Cells, actions: list[Any], goes_on: Array, flagged: Array) -> Array:
    """The rows that hold no step, only the state in which the row above left its episode."""
    empty = np.isnan(cells["reward"])
    if "action" in cells:
        absent = cells["action"] == UNKNOWN
        if not (empty.any() or absent.any()):
            return empty
        worded = np.isin(cells["action"], [i for i, label in enumerate(actions) if label in NOTHING])
        empty = (empty & (absent | worded)) | (absent & (cells["reward"] == 0))
    if "next_state" in cells:
        empty &= is_unknown(cells["next_state"])
    if "episode" in cells or "action" not in cells:  # where nothing else shows an end, a gap is just a gap
        empty &= ~goes_on | flagged | np.roll(flagged, 1)
    return empty & np.roll(goes_on & ~empty, 1)
