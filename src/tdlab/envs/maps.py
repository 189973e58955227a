"""Reading maps as people type and save them: rows of cells, and `key: value` lines."""

import numbers
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from tdlab.errors import InputError
from tdlab.io.files import read_text

MAX_CELLS = 1_000_000
MAX_TEXT = 32 * MAX_CELLS

Cell = str | float  # a letter, or the reward of an open cell

_LETTERS = {letter: letter for letter in ".F#SGCH"}  # most cells, which need no closer look
_PADDING = ",;| \t\xa0\u200b\ufeff\x1a\"'"
_SETTING = re.compile(r"([A-Za-z][\w -]{1,30}?)\s*[:=]\s*(.*)")
_PLACE = r"(\(\s*\d+\s*,\s*\d+\s*\)|[^\s,;=()])"
_VALUE = r"([^\s,;]+)"
_ENTRIES = {  # the pattern of one entry, and an example
    "start": (_PLACE, "(0, 0) (2, 1)"),
    "goals": (_PLACE, "(0, 0) (2, 1)"),
    "rewards": (rf"{_PLACE}\s*=\s*{_VALUE}", "G=10 (1, 2)=-5"),
    "jumps": (rf"{_PLACE}\s*->\s*{_PLACE}(?:\s*=\s*{_VALUE})?", "(0, 1) -> (4, 1) = 10"),
}


def names_a_file(source: Any) -> bool:
    """Whether `source` is a path, even to a missing file, rather than a name or a map."""
    if not isinstance(source, str):
        return isinstance(source, os.PathLike)
    if len(source.splitlines()) != 1 or re.fullmatch(r"[.#SGCHFJ]+", source, re.IGNORECASE):
        return False
    with suppress(OSError):  # too long for a file name
        if Path(source).is_file():
            return True
    return re.search(r"[/\\]|\w\.[a-z]{2,}$", source) is not None


def read_map(source: Any) -> tuple[list[list[Cell]], dict[str, Any]]:
    """The cells and settings in a map file, a map's text, or a list of rows."""
    if names_a_file(source):
        path = Path(source).expanduser()
        with suppress(OSError):  # read_text says what is wrong
            _refuse_long_text(path.stat().st_size)
        source = read_text(path)
    if isinstance(source, str):
        _refuse_long_text(len(source))
        source = source.splitlines()
    if not hasattr(source, "__len__") or isinstance(source, dict | set | bytes) or getattr(source, "ndim", 1) == 0:
        raise InputError(f"a map must be text, a list of rows or a file, not {type(source).__name__}")

    rows: list[list[Cell]] = []
    settings: dict[str, Any] = {}
    margins = set()
    for row in source:
        if isinstance(row, str):
            line = row.strip(_PADDING + "\r\n")
            if setting := _SETTING.fullmatch(line):
                key = re.sub("[ -]", "_", setting[1].lower())
                if key in settings:
                    raise InputError(f"the map sets {key} twice")
                settings[key] = setting[2] if key == "name" else scalar(setting[2])
                continue
            if not line:
                continue
            margins.add(_blank_cells_before(line, row))
            if len(margins) > 1:
                raise InputError(f"row {len(rows)} and row 0 begin in different columns; write . for an open cell")
            row = _split(line, len(rows))
        elif not hasattr(row, "__len__"):
            raise InputError(f"row {len(rows)} of the map must be text or a list of cells, not {row!r}")
        if rows and len(row) != len(rows[0]):
            raise InputError(f"row {len(rows)} of the map has {len(row)} cells, but row 0 has {len(rows[0])}")
        if (len(rows) + 1) * len(row) > MAX_CELLS:
            raise InputError(f"a grid may have at most {MAX_CELLS:,} cells")
        rows.append([_LETTERS.get(str(token)) or _cell(token, len(rows), column) for column, token in enumerate(row)])
    if not rows or not rows[0]:
        raise InputError("the map has no cells")
    return rows, settings


def scalar(text: str) -> Any:
    """The number, fraction, truth value or None that `text` spells, else the text."""
    text = text.strip().replace("−", "-")
    top, slash, bottom = text.partition("/")
    with suppress(ValueError, ZeroDivisionError, OverflowError):
        value = float(top) / float(bottom) if slash else float(top)
        return int(value) if value.is_integer() else value
    return {"true": True, "yes": True, "false": False, "no": False, "none": None}.get(text.lower(), text)


def parse_setting(key: str, text: str) -> Any:
    """The Python value of a setting that lists things, from its form in a map file."""
    if key == "wind":
        return [scalar(word) for word in re.findall(r"[^\s,;\[\]]+", text)]
    if key == "start" and text.lower() == "any":
        return "any"
    if key == "goals" and text.lower() == "none":
        return None
    if key not in _ENTRIES:
        return text
    entry, example = _ENTRIES[key]
    pattern = re.compile(rf"{entry}(?:[\s,;]+|$)")
    if pattern.sub("", text.strip()) or (entry == _PLACE and re.search(r"\d", re.sub(r"\(.*?\)", "", text))):
        raise InputError(f"cannot read {key} {text!r}; write it like {example}")
    found = [match.groups() for match in pattern.finditer(text)]
    if key == "rewards":
        return {_place(place): scalar(reward) for place, reward in found}
    if key == "jumps":
        return {_place(a): (_place(b), scalar(reward)) if reward else _place(b) for a, b, reward in found}
    return [_place(place) for (place,) in found]


def _place(text: str) -> Any:
    return tuple(map(int, re.findall(r"\d+", text))) if text.startswith("(") else text


def _refuse_long_text(length: int) -> None:
    if length > MAX_TEXT:
        raise InputError(f"the map is too long: a grid may have at most {MAX_CELLS:,} cells")


def _blank_cells_before(line: str, padded: str) -> int:
    """A spreadsheet's empty columns. They are a margin if every row has as many; otherwise cells are missing."""
    tabs_separate = "\t" in line or len(line) == 1
    return sum(map(padded[: padded.index(line)].count, ",;\t" if tabs_separate else ",;"))


def _split(line: str, row: int) -> list[str]:
    # One separator a row, so that a decimal comma is an error and never two cells.
    for separator in ";\t|,":
        if separator in line:
            return line.split(separator)
    if len(words := line.split()) > 1:
        return words
    if digit := re.search(r"\d", line):
        raise InputError(f"row {row}, column {digit.start()}: separate cells with spaces to use numbers as rewards")
    return list(line)


def _cell(token: Any, row: int, column: int) -> Cell:
    if isinstance(token, bytes):  # FrozenLake's desc
        token = token.decode("latin-1")
    if isinstance(token, str):
        token = token.strip(_PADDING)
        if len(token) == 1 and not token.isdigit():
            return token.upper()[0]
    value = scalar(token) if isinstance(token, str) else token
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and abs(float(value)) < float("inf"):
        return float(value)
    raise InputError(
        f"row {row}, column {column}: a cell is one letter or a finite number, not {str(token)[:20]!r}; "
        "write . for an open cell"
    )
