"""From files and frames to a Log."""

from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from tdlab.errors import LARGEST_VALUE, InputError
from tdlab.io.sources import Source, read_source
from tdlab.logs.columns import Columns, find_columns, given_names, is_name, names_of, option
from tdlab.logs.ends import settle_ends
from tdlab.logs.episodes import in_episodes
from tdlab.logs.labelling import read_labels, shared_labels
from tdlab.logs.log import ONLY_ACTION, Array, Log, is_unknown


def read_log(
    source: Any, *, numeric: bool = False, ends: str | None = None, limit: int | None = None, **columns: Unpack[Columns]
) -> Log:
    """The steps in a file or frame, or in a list of those.

    Args:
        numeric: Read states as rows of floats, not as labels.
        ends: For a log with no end flags, whether its episodes' last steps are "terminal" or "cut".
        limit: Episodes of this many steps were cut off, not terminated.
    """
    given = given_names(columns)
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise InputError("there is no log to read")
    read = partial(_read_table, given=given, numeric=numeric)
    logs = [read_source(one, read, partial(is_name, given=given)) for one in sources]
    for number, (one, log) in enumerate(zip(sources, logs, strict=True), 1):
        if (shape := _shape(log)) != _shape(logs[0]):
            name = f"log {number}" if hasattr(one, "columns") else one
            raise InputError(
                f"logs fit as one only if they are alike: the first has {_shape(logs[0])}; {name} has {shape}"
            )
    log = _joined(logs, numeric)
    if log.weight is not None and not log.weight.any():
        raise InputError("every count in the log is 0")
    settle_ends(log, ends, limit)
    return log


def _shape(log: Log) -> str:
    return ", ".join(role + f" ({len(names)} columns)" * (len(names) > 1) for role, names in log.columns.items())


def _read_table(table: Source, given: dict[str, list[str]], numeric: bool) -> Log:
    found = find_columns(table, given)
    cells: dict[str, Array] = {}
    labels: dict[str, list[Any]] = {"state": [], "action": [ONLY_ACTION]}
    for role in "state", "action", "episode":
        roles = [one for one in (role, f"next_{role}") if one in found]
        if role == "state" and numeric:
            cells |= {one: table.numbers(*found[one], finite=False).T for one in roles}
            for one in roles:
                for column, values in zip(found[one], cells[one].T, strict=True):
                    table.refuse(np.isinf(values), column, "must be finite")
        elif roles:
            labels[role], codes = read_labels(table, [found[one] for one in roles])
            cells |= dict(zip(roles, codes, strict=True))
    for role in sorted({"state", "episode"} & found.keys()):
        table.refuse(is_unknown(cells[role]), found[role][0], f"every row needs its {role}, in full")
    cells |= {role: table.flags(*found[role]) for role in ("terminated", "truncated", "done") if role in found}
    cells["reward"] = reward = table.numbers(*found["reward"], finite=False)[0]
    if not -LARGEST_VALUE < reward.min() <= reward.max() < LARGEST_VALUE:
        table.refuse(abs(reward) >= LARGEST_VALUE, found["reward"][0], f"must be finite, and below {LARGEST_VALUE:g}")
    for role in ("step", "count"):
        if role in found:
            (values,) = table.numbers(*found[role], finite=False)
            table.refuse(~np.isfinite(values) & ~np.isnan(reward), found[role][0], "must be a finite number")
            cells[role] = np.nan_to_num(values, copy=False, nan=1e15)  # a closing row may have none, and comes last
    if "count" in cells:
        table.refuse((cells["count"] < 0) | (cells["count"] > 1e15), found["count"][0], "must be from 0 to 1e15")

    steps, notes = in_episodes(table, found, cells, labels["action"])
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
        row=steps.get("row"),
        rows=table.size,
        state_labels=labels["state"],
        action_labels=labels["action"],
        columns={role: names_of(table, columns) for role, columns in found.items()},
        unused=unused,
        notes=notes,
    )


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
