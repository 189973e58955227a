"""Reading maps as people type and save them: rows of cells, and `key: value` lines."""

import numbers
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tdlab.errors import InputError, one_of
from tdlab.io.files import SHEET, read_text

MAX_CELLS = 1_000_000
MAX_TEXT = 32 * MAX_CELLS

Cell = str | float  # a letter, or the reward of an open cell

_LETTERS = {letter: letter for letter in ".F#SGCH"}  # most cells, which need no closer look
_MEANINGS = {"wall": "#", "open": ".", "floor": ".", "start": "S", "goal": "G", "cliff": "C", "hole": "H"}
_LEGEND_ENTRY = re.compile(r"(\S{1,20}?)\s*[=:]\s*([^\s,;]+)[\s,;]*")
EXAMPLE_LEGEND = "legend='1=wall 0=open 2=start 3=goal'"
_PADDING = ",;| \t\xa0\u200b\ufeff\x1a\"'"
SETTING = re.compile(r"([A-Za-z][\w -]{1,30}?)\s*[:=]\s*(.*)")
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
    return re.search(r"[/\\]|\w\.[a-z]{2,}$", source) is not None or bool(SHEET.fullmatch(source))


def read_map(source: Any, legend: Any = None) -> tuple[list[list[Cell]], dict[str, Any]]:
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
    lines, settings = _apart(source)
    legend = read_legend(settings.get("legend") if legend is None else legend)
    rows = _rows(lines, legend)
    if not rows or not len(rows[0]):
        raise InputError("the map has no cells")
    known = _LETTERS | legend
    return [
        [known.get(str(token)) or _cell(token, legend, row, column) for column, token in enumerate(tokens)]
        for row, tokens in enumerate(rows)
    ], settings


def read_legend(given: Any) -> dict[str, Cell]:
    """From each cell of another alphabet to a letter of ours, or a reward."""
    if isinstance(given, str):
        if _LEGEND_ENTRY.sub("", given.strip()):
            raise InputError(f"cannot read the legend {given!r}; write it like {EXAMPLE_LEGEND}")
        given = dict(_LEGEND_ENTRY.findall(given))
    if not isinstance(given, Mapping | None):
        raise InputError(f"a legend is a dict, or text like {EXAMPLE_LEGEND}, not {given!r}")
    legend: dict[str, Cell] = {}
    for cell, meaning in (given or {}).items():
        value, word = scalar(str(meaning)), str(meaning).lower()
        if type(value) not in (int, float):
            value = word.upper() if len(word) == 1 else _MEANINGS[one_of("meaning in the legend", word, _MEANINGS)]
        legend[" " if str(cell).lower() == "space" else str(cell)] = value if isinstance(value, str) else float(value)
    return legend


def _apart(source: Any) -> tuple[list[Any], dict[str, Any]]:
    """The rows, and the settings among them."""
    rows, settings = list[Any](), dict[str, Any]()
    for row in source:
        if isinstance(row, str) and (setting := SETTING.fullmatch(row.strip(_PADDING + "\r\n"))):
            key = re.sub("[ -]", "_", setting[1].lower())
            if key in settings:
                raise InputError(f"the map sets {key} twice")
            settings[key] = setting[2] if key in ("name", "legend") else scalar(setting[2])
        elif not hasattr(row, "__len__"):
            raise InputError(f"row {len(rows)} of the map must be text or a list of cells, not {row!r}")
        else:
            rows.append(row)
    return rows, settings


def _rows(lines: list[Any], legend: dict[str, Cell]) -> list[Any]:
    """The tokens of each row."""
    if any(cell in _PADDING for cell in legend) and all(isinstance(line, str) for line in lines):
        return _sized(_as_typed(lines, legend))
    rows, margins = list[Any](), set()
    for row in lines:
        if isinstance(row, str):
            if not (line := row.strip(_PADDING + "\r\n")):
                continue
            margins.add(_blank_cells_before(line, row))
            if len(margins) > 1:
                raise InputError(f"row {len(rows)} and row 0 begin in different columns; write . for an open cell")
            row = _split(line, len(rows), legend)
        rows.append(row)
    return _sized(rows)


def _as_typed(lines: list[str], legend: dict[str, Cell]) -> list[list[str]]:
    """Where spaces or separators are cells. Editors drop the spaces that end a line, so those are put back."""
    lines = "\n".join(line.rstrip("\r\n") for line in lines).strip("\n").split("\n")
    separator = next((mark for mark in ";\t," if mark in lines[0] and mark not in legend), None)
    rows = [[cell.strip() or " " for cell in line.split(separator)] if separator else list(line) for line in lines]
    width = max(map(len, rows)) * (" " in legend)
    if width * len(rows) > MAX_CELLS:
        raise InputError(f"a grid may have at most {MAX_CELLS:,} cells")
    return [row + [" "] * (width - len(row)) for row in rows]


def _sized(rows: list[Any]) -> list[Any]:
    lengths = list(map(len, rows))
    if sum(lengths) > MAX_CELLS:
        raise InputError(f"a grid may have at most {MAX_CELLS:,} cells")
    if len(set(lengths)) < 2:
        return rows
    odd, hint = next(row for row, length in enumerate(lengths) if length != lengths[0]), ""
    if any(isinstance(cell, str) and len(cell) > 1 and scalar(cell) == cell for cell in rows[odd]):
        hint = "; if spaces are cells, say what each cell means, as in legend='%=wall space=open P=start'"
    elif len(rows) > 2 and len(set(lengths[1:])) == 1:
        first = " ".join(map(str, rows[0]))[:30]
        raise InputError(
            f"the first line of the map, {first!r}, has {lengths[0]} cells, but the other rows have {lengths[1]}; "
            "if it is a title or a size, remove it"
        )
    raise InputError(f"row {odd} of the map has {lengths[odd]} cells, but row 0 has {lengths[0]}{hint}")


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


def _split(line: str, row: int, legend: dict[str, Cell]) -> list[str]:
    # One separator a row, so that a decimal comma is an error and never two cells.
    for separator in ";\t|,":
        if separator in line:
            return line.split(separator)
    if len(words := line.split()) > 1:
        return words
    for digit in (digit for digit in re.finditer(r"\d", line) if digit[0] not in legend):
        cure = "separate cells with spaces to use numbers as rewards, or give the digits a meaning in a legend"
        raise InputError(f"row {row}, column {digit.start()}: {cure}")
    return list(line)


def _cell(token: Any, legend: dict[str, Cell], row: int, column: int) -> Cell:
    if isinstance(token, bytes):  # FrozenLake's desc
        token = token.decode("latin-1")
    if isinstance(token, str):
        token = token if token in legend else token.strip(_PADDING)
    value = scalar(token) if isinstance(token, str) else token
    for spelling in (str(token), str(token).swapcase(), str(scalar(str(token)))) if legend else ():
        if spelling in legend:
            return legend[spelling]
    if isinstance(token, str) and len(token) == 1 and not token.isdigit():
        return token.upper()[0]
    if any(type(scalar(cell)) is int for cell in legend):  # numbers are codes here, so this is no reward
        raise InputError(f"row {row}, column {column}: the legend does not say what {str(token)[:20]!r} means")
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and abs(float(value)) < float("inf"):
        return float(value)
    raise InputError(
        f"row {row}, column {column}: a cell is one letter or a finite number, not {str(token)[:20]!r}; "
        "write . for an open cell"
    )
