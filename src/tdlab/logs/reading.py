"""From files and frames to a Log."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from tdlab.errors import LARGEST_VALUE, InputError, number
from tdlab.io.labelling import read_labels, shared_labels
from tdlab.io.sources import read_source
from tdlab.io.table import Table
from tdlab.logs.columns import Columns, find_columns, given_names, is_name, option
from tdlab.logs.ends import settle_ends
from tdlab.logs.episodes import in_episodes
from tdlab.logs.log import ONLY_ACTION, UNKNOWN, Array, Log, is_unknown

_DAYS = {
    "second": 1 / 86_400,
    "minute": 1 / 1440,
    "hour": 1 / 24,
    "day": 1,
    "week": 7,
    "month": 365.25 / 12,
    "year": 365.25,
}


def read_log(
    source: Any,
    gamma: float = 0.95,
    *,
    numeric: bool = False,
    ends: str | None = None,
    limit: int | None = None,
    per: Any = None,
    arrivals: bool | None = None,
    **columns: Unpack[Columns],
) -> Log:
    """The steps in a file or frame, or in a list of those. With `numeric`, states are rows of floats, not labels."""
    given = given_names(columns)
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise InputError("there is no log to read")
    tables = (read_source(one, partial(is_name, given=given), any_header=True) for one in sources)
    logs = [_read_table(table.with_vectors() if numeric else table, given, numeric, per, arrivals) for table in tables]
    for place, (one, log) in enumerate(zip(sources, logs, strict=True), 1):
        if (shape := _shape(log)) != _shape(logs[0]):
            name = f"log {place}" if hasattr(one, "columns") else one
            raise InputError(
                f"logs fit as one only if they are alike: the first has {_shape(logs[0])}; {name} has {shape}"
            )
    log = _joined(logs, numeric)
    if log.weight is not None and not log.weight.any():
        raise InputError("every count in the log is 0")
    settle_ends(log, gamma, ends, limit)
    if log.elapsed is not None:  # a next state is of no use without the time until it
        log.next_state[np.isnan(log.elapsed) & ~log.terminated] = np.nan if numeric else UNKNOWN
        log.elapsed = np.nan_to_num(log.elapsed)
    return log


def _shape(log: Log) -> str:
    return ", ".join(role + f" ({len(names)} columns)" * (len(names) > 1) for role, names in log.columns.items())


def _read_table(table: Table, given: dict[str, list[str]], numeric: bool, per: Any, arrivals: bool | None) -> Log:
    found = find_columns(table, given)
    cells: dict[str, Array] = {}
    labels: dict[str, list[Any]] = {"state": [], "action": [ONLY_ACTION]}
    alike = {role: [one for one in (role, f"next_{role}") if one in found] for role in ("state", "action", "episode")}
    for role in alike.pop("state") if numeric else ():
        cells[role] = table.numbers(*found[role], finite=False).T
        for column, values in zip(found[role], cells[role].T, strict=True):
            table.refuse(np.isinf(values), column, "must be finite")
    with ThreadPoolExecutor(2) as pool:  # Arrow lets go of the GIL
        named = {
            role: pool.submit(read_labels, table, [found[one] for one in own]) for role, own in alike.items() if own
        }
        flags = {
            role: pool.submit(table.flags, *found[role])
            for role in ("terminated", "truncated", "done")
            if role in found
        }
        rewards = pool.submit(table.numbers, *found["reward"], finite=False)
    for role, job in named.items():
        labels[role], codes = job.result()
        cells |= dict(zip(alike[role], codes, strict=True))
    for role in sorted({"state", "episode"} & found.keys()):
        table.refuse(is_unknown(cells[role]), found[role][0], f"every row needs its {role}, in full")
    cells |= {role: job.result() for role, job in flags.items()}
    cells["reward"] = reward = rewards.result()[0]
    if not -LARGEST_VALUE < reward.min() <= reward.max() < LARGEST_VALUE:
        table.refuse(abs(reward) >= LARGEST_VALUE, found["reward"][0], f"must be finite, and below {LARGEST_VALUE:g}")
    if "count" in found:
        cells["count"] = np.where(np.isnan(reward), 0, table.numbers(*found["count"], finite=False)[0])
        table.refuse(~((cells["count"] >= 0) & (cells["count"] <= 1e15)), found["count"][0], "must be from 0 to 1e15")
    for role in found.keys() & {"step", "time"}:
        cells[role] = _times(table, found[role], cells, exactly=role == "time" and per is not None)
    unit = None if per is None else _unit(per, cells.get("time"))

    steps, notes = in_episodes(table, found, cells, labels["action"], arrivals)
    if unit and (steps["wait"] < 0).any():
        raise InputError(f"{table.source}: within an episode, the time goes back from one step to the next")
    taken = {column for columns in found.values() for column in columns}
    unused = [name for column, name in enumerate(table.header) if name and column not in taken]
    if unused and "action" not in found:
        notes.insert(0, f"There is no action. If an unused column holds it, name that with {option('action')}.")
    if unused and not found.keys() & {"episode", "next_state", "terminated", "done"}:
        notes.insert(0, f"Nothing tells episodes apart. If an unused column does, name it with {option('episode')}.")
    return Log(
        state=steps["state"],
        action=steps["action"] if "action" in steps else np.zeros(len(steps["state"]), np.int32),
        reward=steps["reward"],
        next_state=steps["next_state"],
        terminated=steps["terminated"],
        last=steps["last"],
        truncated=steps.get("truncated"),
        weight=steps.get("count"),
        given_next_action=steps.get("next_action"),
        elapsed=steps["wait"] / unit if unit else None,
        row=steps.get("row"),
        rows=table.size,
        state_labels=labels["state"],
        action_labels=labels["action"],
        columns={role: list(map(table.name, columns)) for role, columns in found.items()},
        unused=unused,
        notes=notes,
    )


def _times(table: Table, columns: list[int], cells: dict[str, Array], exactly: bool) -> Array:
    """Days and months need be told apart only if that changes the order, or the time that passed counts."""
    readings, closing = table.times(*columns), np.isnan(cells["reward"]) & (not exactly)
    for times in readings:
        table.refuse(~np.isfinite(times) & ~closing, columns[0], "must be a number, or a time such as 2024-01-31 14:30")
    one, other = readings[0], readings[-1]
    if one is not other:
        rows = np.lexsort((one, cells.get("episode", np.zeros(len(one)))))
        disagree = np.zeros(len(one), bool)
        disagree[rows[1:]] = (other[rows][1:] < other[rows][:-1]) & (np.diff(cells.get("episode", 0 * rows)[rows]) == 0)
        rule = "that could be day/month or month/day; write dates as 2024-01-31"
        table.refuse(one != other if exactly else disagree, columns[0], rule)
    known = np.isfinite(one)
    return (
        one
        if known.all() or not known.any()
        else np.where(known, one, one[known].max() + np.ones(1, np.diff(one[:2]).dtype))
    )  # closing rows come last


def _unit(per: Any, times: Array | None) -> float:
    """In seconds, or for times that are numbers in their own unit."""
    if times is None:
        raise InputError(f"per needs the time of each row; name its column with {option('time')}")
    if times.dtype.kind != "M":
        if isinstance(per, str) or hasattr(per, "days"):
            raise InputError(f"the times are plain numbers, so per must be one in their unit, not {per!r}")
        return number("per", per, 0, above=True)
    if (
        isinstance(per, str)
        and (match := re.fullmatch(r"(\d*\.?\d+)?\s*([a-z]+?)s?", per.strip().lower()))
        and match[2] in _DAYS
    ):
        return number("per", float(match[1] or 1) * _DAYS[match[2]] * 86_400, 0, above=True)
    if not hasattr(per, "days") and not isinstance(per, np.timedelta64):
        raise InputError(f"per must be a length of time, such as 'day' or '2 weeks', not {per!r}")
    return number("per", pd.Timedelta(per).total_seconds(), 0, above=True)


def _joined(logs: list[Log], numeric: bool) -> Log:
    for role, fields in ("action", ["action", "given_next_action"]), ("state", ["state", "next_state"]):
        if role == "action" or not numeric:
            labels, renumberings = shared_labels([getattr(log, f"{role}_labels") for log in logs])
            for log, renumbering in zip(logs, renumberings, strict=True):
                setattr(log, f"{role}_labels", labels)
                for name in fields:
                    if renumbering is not None and (codes := getattr(log, name)) is not None:
                        setattr(log, name, renumbering[codes])
    if len(logs) == 1:
        return logs[0]
    before = np.cumsum([0, *(log.rows for log in logs)])
    for log, offset in zip(logs, before, strict=False):
        log.row = offset + (np.arange(len(log)) if log.row is None else log.row)
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(log, name) for log in logs])
        for name, value in vars(logs[0]).items()
        if isinstance(value, np.ndarray)
    }
    notes = [*dict.fromkeys(note for log in logs for note in log.notes), "No episode runs from one log into the next."]
    return replace(logs[0], **arrays, rows=int(before[-1]), notes=notes)
