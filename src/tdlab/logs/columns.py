"""Which column of a log plays which role."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from tdlab.errors import InputError, one_of
from tdlab.io.header import ROLES, listed, plain
from tdlab.io.table import Table, key_of

Names = str | Sequence[str] | None


class Columns(TypedDict, total=False):
    """The columns that the usual names would not find. A state, action or episode may span several."""

    state: Names
    action: Names
    reward: Names
    next_state: Names
    next_action: Names
    terminated: Names
    truncated: Names
    done: Names
    episode: Names
    step: Names
    time: Names
    count: Names


LOG_ROLES = list(Columns.__annotations__)
_MORE_NAMES = {
    "state": "states observations stateid",
    "action": "actions actionid",
    "reward": "rewards",
    "next_state": "nextstates nextobservations nextstateid obsnext observationnext obs2 newobs statenew",
    "next_action": "nextaction nextactions actionnext ap aprime a2 at1",
    "terminated": "terminals terminations termination",
    "truncated": "truncated istruncated truncation truncations trunc timeout timeouts timelimit timelimittruncated",
    "done": "done dones isdone gameover episodeend",
    "episode": "episodes episodenumber episodeindex epsid epid trajectory trajectoryid gameid",
    "step": "step t timestep stepid stepnumber stepindex transitionnumber",
    "count": "count counts n frequency freq weight weights",
}
_USUAL = {name: role.replace(" ", "_") for name, role in ROLES.items() if role.replace(" ", "_") in LOG_ROLES} | {
    name: role for role, names in _MORE_NAMES.items() for name in names.split()
}
# These count only where no column has a name above, and each group only if there is none from the groups before it.
_LESSER_NAMES = {
    "reward": ["revenue"],
    "episode": ["sessionid", "userid customerid"],
    "time": ["timestamp datetime eventtime createdat", "date"],
}
_SEVERAL = ("state", "next_state", "action", "next_action", "episode", "time")
_PART_OF_STATE = re.compile(r"(?:state|observation|obs)s?.+|s\d+")


def given_names(columns: Mapping[str, Any]) -> dict[str, list[str]]:
    """As lists. An empty one says that the log has no such column, whatever its header suggests."""
    return {
        one_of("setting", role, LOG_ROLES): [
            str(name) for name in (names if isinstance(names, list | tuple) else [names]) if name != ""
        ]
        for role, names in columns.items()
        if names is not None
    }


def is_name(cell: str, given: dict[str, list[str]]) -> bool:
    """Whether a cell suggests that its line is the header."""
    named = {plain(part) for names in given.values() for name in names for part in [name, *name.split(",")]}
    lesser = " ".join(group for groups in _LESSER_NAMES.values() for group in groups).split()
    return plain(cell) in _USUAL or plain(cell) in lesser or (plain(cell) in named and not cell.isdigit())


def find_columns(table: Table, given: dict[str, list[str]]) -> dict[str, list[int]]:
    found = {
        role: [column for name in names for column in table.named(_spoken(role), name)] for role, names in given.items()
    }
    taken = [column for columns in found.values() for column in columns]
    free = {column: name for column, name in enumerate(table.header) if column not in taken}
    parts = [column for column, name in free.items() if _is_part_of_state(name)]
    if (
        "state" not in found
        and len(parts) > 1
        and not any(_USUAL.get(key_of(name)) == "state" for name in free.values())
    ):
        found["state"] = parts
        free = {column: name for column, name in free.items() if column not in parts}
    for role in LOG_ROLES:
        if role not in found and (
            columns := [column for column, name in free.items() if _USUAL.get(plain(name)) == role]
        ):
            if len(columns) > 1 and len({key_of(free[column]) for column in columns if "[" in free[column]}) < len(
                columns
            ):
                raise InputError(
                    f"{table.source}: any of {listed([free[column] for column in columns])} could be the "
                    f"{_spoken(role)}; choose with {option(role)}"
                )
            found[role] = columns
    for role, groups in _LESSER_NAMES.items():
        for names in groups if role != "time" or not found.get("step") else ():
            if role not in found and (columns := [c for c, name in free.items() if plain(name) in names.split()]):
                found[role] = columns[:1]
    clocks = [column for column, name in free.items() if plain(name) == "time" and ":" in table.cell(0, column)]
    if (
        "time" not in given
        and not found.get("step")
        and [plain(table.header[c]) for c in found.get("time", [])] in ([], ["date"])
    ):
        found["time"] = found.get("time", []) + clocks[:1]
    if "next_state" not in found and "state" in found and table.header:
        found["next_state"] = _successors(table, found["state"], free)
    return _checked(table, {role: found[role] for role in LOG_ROLES if found.get(role)})


def option(name: str, value: object = None) -> str:
    """A setting as both the command and Python spell it."""
    flag = f"--{name.replace('_', '-')}"
    return f"{flag} ({name}= in Python)" if value is None else f"{flag} {value} ({name}={value!r} in Python)"


def _spoken(role: str) -> str:
    return role.replace("_", " ")


def _is_part_of_state(name: str) -> bool:
    key = key_of(name)
    return bool(_PART_OF_STATE.fullmatch(key)) and "next" not in key and (key not in _USUAL or key[-1].isdigit())


def _successors(table: Table, states: list[int], free: dict[int, str]) -> list[int]:
    """next_x or x_next for each column x of the state."""
    by_stem = {
        re.sub("next|^new", "", key_of(name)): column
        for column, name in free.items()
        if re.search("next|^new", key_of(name))
    }
    columns = [by_stem.get(key_of(table.header[state])) for state in states]
    return [column for column in columns if column is not None]


def _checked(table: Table, found: dict[str, list[int]]) -> dict[str, list[int]]:
    for role in "state", "reward":
        if role not in found:
            raise InputError(
                f"{table.source}: which column is the {role}? Name it with {option(role)}; {table.contents()}"
            )
    owners: dict[int, str] = {}
    for role, columns in found.items():
        if len(columns) > 1 and role not in _SEVERAL:
            raise InputError(f"{table.source}: the {_spoken(role)} must be one column, not {len(columns)}")
        if role.startswith("next_") and len(columns) != len(found.get(role[5:], [])):
            sizes = f"{len(found.get(role[5:], []))} columns, but the {_spoken(role)} {len(columns)}"
            raise InputError(f"{table.source}: the {role[5:]} spans {sizes}; name them with {option(role)}")
        for column in columns:
            if owners.setdefault(column, role) != role:
                both = f"{_spoken(owners[column])} and the {_spoken(role)}"
                raise InputError(f"{table.source}: {table.name(column)!r} cannot be both the {both}")
    return found
