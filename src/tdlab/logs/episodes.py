"""From the rows of one table to steps in episodes."""

import re
from typing import Any

import numpy as np

from tdlab.errors import InputError
from tdlab.io.labelling import NOTHING
from tdlab.io.table import Table
from tdlab.logs.columns import option
from tdlab.logs.log import UNKNOWN, Array, counted, is_unknown
from tdlab.logs.ordering import Cells, clock_of, in_order, leads_to, same_episode

MOST_BREAKS = 0.1  # of the links between rows of one episode, where nothing gives their order
_EARLIER = re.compile(r"(?i)\s*(prev|last|prior)")


def in_episodes(
    table: Table, found: dict[str, list[int]], cells: Cells, actions: list[Any], arrivals: bool | None
) -> tuple[Cells, list[str]]:
    """The same roles for each step, with next_state, terminated and last among them, and what was assumed."""
    cells, notes = in_order(cells, lambda bad, role, rule: table.refuse(bad, found[role][0], rule))

    def refuse(bad: Array, role: str, rule: str) -> None:
        if bad.any():
            table.refuse(bad[cells["row"].argsort()] if "row" in cells else bad, found[role][0], rule)

    goes_on, (terminated, flagged) = _goes_on(cells), _end_flags(cells)
    closing, state = ~goes_on | flagged, cells["state"]
    if _are_arrivals(table, found, cells, actions, np.roll(closing, 1), arrivals):
        refuse(np.isnan(cells["reward"]) & ~np.roll(closing, 1), "reward", "only an episode's first row may have none")
        if "action" in cells:
            refuse(
                (cells["action"] == UNKNOWN) & ~np.roll(closing, 1),
                "action",
                "only an episode's first row may have none",
            )
        cells |= {role: np.roll(cells[role], -1) for role in cells.keys() & {"action", "reward", "count"}}
        notes.append("Each row's action and reward were taken to have led to its state.")
    else:
        closing = _closing(cells, actions, goes_on, flagged)
        rule = f"only a row that closes an episode may have none, unless rows are {option('arrivals')}"
        refuse(np.isnan(cells["reward"]) & ~closing, "reward", rule)
        if "action" in cells:
            refuse((cells["action"] == UNKNOWN) & ~closing, "action", rule)
        if closing.any():
            notes.append(
                f"{counted(closing.sum(), 'row')} with no action or reward only gave an episode's final state."
            )
    closed = np.roll(closing, -1)
    if "next_state" in cells:
        links = goes_on & ~flagged
        breaks = links & np.append(~leads_to(cells["next_state"][:-1], state[1:]), False)
        goes_on &= ~breaks
        if "episode" not in cells:
            notes.append("There is no episode column, so rows share an episode while each starts where the last led.")
        elif breaks.any():
            rule = (
                f"the episode's next row begins elsewhere, as do {breaks.sum():,} of {links.sum():,}. Give their order "
                f"with {option('step')} or {option('time')}, or take each row alone with --episode ''"
            )
            refuse(breaks & (not clock_of(cells) and breaks.sum() > MOST_BREAKS * links.sum()), "next_state", rule)
            notes.append(
                f"Episodes were split at {counted(breaks.sum(), 'row')} whose next state is not the next row's."
            )
    else:
        cells["next_state"] = np.roll(state, -1, axis=0)
        cells["next_state"][(~goes_on | flagged) & ~closed] = UNKNOWN if state.ndim == 1 else np.nan
        notes.append("There is no next state, so it was taken from the following row of the episode.")
    cells["terminated"], cells["last"] = terminated, ~goes_on | flagged | closed
    if "time" in cells:
        waits = np.roll(cells["time"], -1) - cells["time"]
        cells["wait"] = waits / np.timedelta64(1, "s") if waits.dtype.kind == "m" else waits.astype(float)
        cells["wait"][(~goes_on | flagged) & ~closed] = np.nan
    if closing.any():
        if closing.all():
            raise InputError(f"{table.source} has no steps, as no episode has a second row")
        for role in {"terminated", "truncated"} & cells.keys():
            cells[role] = cells[role] | (closed & np.roll(cells[role], -1))
        cells = {role: column[~closing] for role, column in ({"row": np.arange(table.size)} | cells).items()}
    return cells, notes


def _goes_on(cells: Cells) -> Array:
    """Whether the following row has the same episode number, or else is no earlier."""
    if "episode" not in cells and (clock := clock_of(cells)):
        return np.append(cells[clock][1:] >= cells[clock][:-1], False)
    return np.append(same_episode(cells), False)


def _are_arrivals(
    table: Table, found: dict[str, list[int]], cells: Cells, actions: list[Any], first: Array, said: bool | None
) -> bool:
    """Whether a row's action and reward led to its state. A name such as previous_action shows that it may have."""
    if said and "next_state" in cells:
        raise InputError(
            "arrivals has no meaning for a log that gives next states; name that column as the state instead"
        )
    if said is not None or "next_state" in cells or "action" not in cells:
        return bool(said)
    if not _EARLIER.match(name := table.name(found["action"][0])):
        return False
    nothing = [
        UNKNOWN,
        *(i for i, label in enumerate(actions) if str(label).lower() in ("none", "start", "-", "-1", *NOTHING)),
    ]
    if np.isin(cells["action"][first], nothing).all() and not np.nan_to_num(cells["reward"][first]).any():
        return True
    raise InputError(
        f"{table.source}: by its name, {name!r} came before its row's state. If that and the reward led to the state, "
        f"say {option('arrivals')}; if not, say --no-arrivals"
    )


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
