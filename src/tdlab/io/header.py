"""Finding where a table begins, and which column plays which role."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from tdlab.errors import InputError

LINES_SEARCHED = 100

_USUAL_NAMES = {
    "state": "state s st obs observation from fromstate statefrom currentstate source idstatefrom",
    "action": "action a at act decision idaction",
    "next state": "nextstate statenext next sp sprime stateprime s2 ns snext nexts st1 nextobs nextobservation "
    "newstate to tostate stateto successor destination idstateto",
    "probability": "probability p pr prob proba chance transitionprobability transitionprob",
    "reward": "reward r rt rt1 rew payoff",
    "terminated": "terminated terminal terminates done end ends ended final isterminated isterminal isdone isfinal",
    "value": "value q qvalue qval v actionvalue statevalue",
    "policy": "policy pi bestaction greedyaction optimalaction",
    "episode": "episode episodeid ep",
}
ROLES = {name: role for role, names in _USUAL_NAMES.items() for name in names.split()}

_SEPARATOR = re.compile(r"[,;\t|]")
_PANDAS_HEADER = re.compile(r"[,;\t]0")  # of a Series with no name
_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)


class Start(NamedTuple):
    """The first line of the table proper."""

    line: int  # counted from 1
    offset: int  # in the text
    text: str
    is_header: bool


def plain(name: str) -> str:
    """A column's name without its case, spacing or unit: "Next State" is nextstate, and s' is sprime."""
    name = re.sub(r"(?<=\w)\s*(\(.*\)|\[.*\])", "", name.strip()).casefold()
    return re.sub(r"[\W_]", "", re.sub(r"^(s|state)['’′]$", r"\1prime", name))


def role_of(name: str) -> str | None:
    return ROLES.get(plain(name))


def cells_of(line: str) -> list[str]:
    """A rough split, good enough to recognise a line."""
    cells = _SEPARATOR.split(line) if _SEPARATOR.search(line) else line.lstrip("# ").split()
    return [cell for cell in (cell.strip().strip('"') for cell in cells) if cell]


def is_spaced(line: str) -> bool:
    """Whether spaces separate the cells, as numpy.savetxt has it."""
    return not _SEPARATOR.search(line) and len(cells_of(line)) > 1


def separator_of(line: str, below: str = "") -> str:
    """The commonest outside quotes. A line of one cell takes a tab or semicolon from the text below it."""
    if is_spaced(line):
        return " "
    bare = re.sub(r'"[^"]*"', "", line)
    if re.search("[;\t]", bare):
        bare = re.sub(r"(?<=\d),(?=\d)", ".", bare)  # a decimal mark
    return max("\t;,|", key=bare.count) if _SEPARATOR.search(bare) else max(";\t", key=below.count)


def find_start(text: str, known: Callable[[str], object] = role_of) -> Start | None:
    """The line with the most known names, else the first line of numbers. Lines above it are titles."""
    lines = _first_lines(text)
    below = next((line.text for line in lines if _holds_numbers(line.text)), "")
    headers = [line for line in lines if not _is_remark(line.text, below)] or lines
    best = max(headers, key=lambda line: _score(line.text, known))
    if _score(best.text, known):
        above = (line._replace(is_header=False) for line in lines[: best.line] if _PANDAS_HEADER.fullmatch(line.text))
        return next(above, best)
    return next((line._replace(is_header=False) for line in lines if _holds_numbers(line.text)), None)


def find_any_header(text: str) -> Start | None:
    """A line of words, whatever they are, right above a line of as many cells that has a number."""
    for line, below in pairwise(line for line in _first_lines(text) if cells_of(line.text)):
        names, cells = cells_of(line.text), cells_of(below.text)
        if any(map(_NUMBER.fullmatch, cells)):
            alike = _SEPARATOR.search(line.text) and len(names) == len(cells)
            return line if alike and not any(map(_NUMBER.fullmatch, names)) else None
    return None


def row_among_titles(text: str, start: Start) -> int | None:
    """The number of a line above the header that is as full as a row of data."""
    width = len(cells_of(start.text))
    for number, line in enumerate(text[: start.offset].split("\n"), 1):
        cells = cells_of(line)
        alike = is_spaced(line) == is_spaced(start.text) and not line.startswith("# ")
        if alike and len(cells) >= width and any(map(_NUMBER.fullmatch, cells)):
            return number
    return None


def find_roles(source: str, header: Mapping[int, str], wanted: Collection[str]) -> dict[str, int]:
    """The column for each of the wanted roles that has one."""
    columns: dict[str, int] = {}
    for column, name in header.items():
        role = role_of(name)
        if role and role in wanted and columns.setdefault(role, column) != column:
            raise InputError(f"{source}: both {header[columns[role]]!r} and {name!r} could be the {role}; rename one")
    return columns


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:30]) for name in names[:12]) + ", ..." * (len(names) > 12)


def _first_lines(text: str) -> list[Start]:
    found = islice(re.finditer(r"(?m)^.*$", text), LINES_SEARCHED)
    return [Start(number, match.start(), match[0], True) for number, match in enumerate(found, 1)]


def _is_remark(line: str, row: str) -> bool:
    """A comment is a header only if it has a name for each cell of a row."""
    return line.startswith("# ") and bool(row) and len(cells_of(line)) != len(cells_of(row))


def _score(line: str, known: Callable[[str], object]) -> float:
    cells = cells_of(line[:10_000])
    names = {cell.casefold() for cell in cells if known(cell)}
    if _SEPARATOR.search(line):
        return len(names)
    return len(names) - 0.5 if names and all(map(known, cells)) else 0  # a sentence may hold a usual name too


def _holds_numbers(line: str) -> bool:
    """A label may come first."""
    numbers = [] if line.startswith("# ") else [bool(_NUMBER.fullmatch(cell)) for cell in cells_of(line)]
    if not _SEPARATOR.search(line):
        return bool(numbers) and all(numbers)
    return any(numbers) and 2 * sum(numbers) >= len(numbers)
