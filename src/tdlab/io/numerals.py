"""Numbers and times as people and programs write them."""

import re
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_PLAIN = r"(?i)^-?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)$"
_SPACE = r"[ \t\xa0\x{202f}]"
_TIDYING = [
    ("−", "-"),
    (rf"{_SPACE}*[$€£]{_SPACE}*|^{_SPACE}*\+?|{_SPACE}+$", ""),
    (r"^\[\s*(\S+)\s*\]$", r"\1"),  # an array of one
    (r"^\((\d.*)\)$", r"-\1"),  # (5) is an accountant's -5
    ("^(NA)?$", "nan"),
]
# A mark groups thousands for certain if the other mark follows, or if it comes twice.
_GROUPED = {
    ",": r"(,\d{3})+(\.\d+|,\d{3})",
    r"\.": r"(\.\d{3})+(,\d+|\.\d{3})",
    _SPACE: rf"({_SPACE}\d{{3}})+([.,]\d+)?",
}
_DAY_AND_MONTH = r"^\s*(\d\d?)([/.-])(\d\d?)\2\d{2,4}\b"


def as_numbers(cells: Any) -> tuple[NDArray[np.float64], Any, Any]:
    """Their values, which of them are no numbers, and their text without grouping. An empty cell is NaN."""
    with suppress(pa.ArrowInvalid):
        return _cast(cells), False, cells
    with suppress(pa.ArrowInvalid):
        return _cast(pc.replace_substring(cells, ",", ".")), False, cells
    with suppress(pa.ArrowInvalid):
        return _cast(pc.if_else(pc.equal(cells, ""), "nan", cells)), False, cells
    for pattern, new in _TIDYING:
        cells = pc.replace_substring_regex(cells, pattern, new)
    for mark, rest in _GROUPED.items():
        is_grouped = pc.match_substring_regex(cells, rf"^-?[1-9]\d{{0,2}}{rest}$")
        cells = pc.if_else(is_grouped, pc.replace_substring_regex(cells, mark, ""), cells)
    fractions = pc.replace_substring_regex(pc.replace_substring(cells, ",", "."), rf"{_SPACE}*%$", "/100")
    top, bottom = (
        pc.replace_substring_regex(fractions, part, new)
        for part, new in [(" ?/ ?[1-9]\\d*$", ""), ("^.*?(/ ?([1-9]\\d*))?$", r"0\2")]
    )
    is_read = pc.match_substring_regex(top, _PLAIN)
    values = _cast(pc.if_else(is_read, top, "nan")) / np.maximum(_cast(pc.if_else(is_read, bottom, "1")), 1)
    return values, ~is_read.to_numpy(zero_copy_only=False), cells


def _cast(cells: Any) -> NDArray[np.float64]:
    return pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False)


def doubtful_mark(columns: list[Any], points_may_group: bool) -> str | None:
    """A comma or a point that could as well be decimal as group thousands, as in 1,200."""

    def some(pattern: str, unless: str = "^$") -> bool:
        parts = [*(cells[:1000] for cells in columns), *columns]  # the first rows nearly always settle it
        marked = (cells.filter(pc.match_substring_regex(cells, pattern)) for cells in parts)
        return any(not pc.all(pc.match_substring_regex(cells, unless), min_count=0).as_py() for cells in marked)

    thousands = r"^-?[1-9]\d{0,2}[.,]\d{3}$"
    marks = {mark for mark in ".," for cells in columns if _holds(cells, mark)}
    if "," in marks:
        return "," if not some(",", unless=thousands) else "." if "." in marks else None
    if not marks or some(r"\.", unless=thousands) or some(r"^-?\d{4,}$"):
        return None
    # A program that writes 1.200 for 1.2 would not write 950 without decimals.
    return "." if points_may_group or (some(r"\.\d\d0$") and some(r"^-?[1-9]\d*$")) else None


def _holds(cells: Any, mark: str) -> bool:
    """A look at the bytes rules out most chunks quickly."""
    chunks = (chunk for chunk in pa.chunked_array(cells).chunks if mark.encode() in bytes(chunk.buffers()[2] or b""))
    return any(pc.any(pc.match_substring(chunk, mark)).as_py() for chunk in chunks)


def as_times(texts: list[str]) -> list[Any]:
    """Each way to read them, as times in UTC. There are two if days and months cannot be told apart."""
    cells = pd.Series(texts).str.strip()
    with suppress(ValueError):
        return [pd.to_datetime(cells, format="ISO8601", utc=True)]
    first, mark, second = (cells.str.extract(_DAY_AND_MONTH)[part].dropna() for part in range(3))
    orders = [False, True] if len(first) else [False]
    if (first.astype(int) > 12).any() or (mark == ".").any():
        orders = [True]
    elif (second.astype(int) > 12).any():
        orders = [False]
    return [_in_order(cells, day_first) for day_first in orders]


def _in_order(cells: Any, day_first: bool) -> Any:
    with warnings.catch_warnings(action="ignore"):  # that it goes cell by cell
        times = pd.to_datetime(cells, dayfirst=day_first, utc=True, errors="coerce").dt.as_unit("us")
        if (left := times.isna() & (cells != "")).any():
            times[left] = pd.to_datetime(cells[left], format="mixed", dayfirst=day_first, utc=True, errors="coerce")
    return times


def as_vector(text: str) -> list[str] | None:
    """The parts of a printed array, list or tuple."""
    text = re.sub(r"np\.\w+\(([^()]*)\)|,\s*dtype=[\w.]+", r"\1", text.strip())
    if not (match := re.fullmatch(r"(?:\w*\()?\[([^\[\]]*)\]\)?|\(([^()]*)\)", text)):
        return None
    return (match[1] or match[2] or "").replace(",", " ").split()
