"""From delimited text to a Table. Arrow parses it, and every cell stays text until its role is known."""

import re
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from tdlab.errors import InputError
from tdlab.io.header import Start, cells_of, find_any_header, find_start, row_among_titles, separator_of
from tdlab.io.table import Table

LONGEST_ROW = 1 << 24  # bytes
_BLANK = " \t\xa0\x1a"
_FILLED_LINE = re.compile(r'^[^\n]*?[^\s,;|"\x1a]', re.MULTILINE)


def read_delimited(source: str, text: str, known: Callable[[str], object], any_header: bool) -> Table:
    """`known` says whether a cell is a name that the header might hold."""
    start = find_start(text, known)
    if any_header and not (start and start.is_header):
        start = find_any_header(text) or start
    if start is None:
        raise InputError(f"{source} has no header that names its columns" if text.strip() else f"{source} is empty")
    if start.is_header and (line := row_among_titles(text, start)):
        raise InputError(f"{source}, line {line}: this looks like data, but the header is later, on line {start.line}")
    text, separator = _without_titles(text, start)
    rows = _without_blanks(_parsed(source, text, separator, start.line))

    def line_of(row: int) -> int:
        row += start.is_header
        within = sum(pc.sum(pc.count_substring(column[:row], "\n")).as_py() or 0 for column in rows.columns)
        found = next(islice(_FILLED_LINE.finditer(text), row + within, None), None)
        return start.line + text.count("\n", 0, found.start() if found else len(text))

    if '"' in text and text.count("\n") > len(rows):
        _refuse_swallowed_rows(source, rows, separator, lambda row: line_of(row - start.is_header))
    if len(rows) <= start.is_header:
        raise InputError(f"{source} has a header but no rows")
    header = [column[0].as_py().strip() for column in rows.columns] if start.is_header else []
    columns = [pd.Series(pd.arrays.ArrowExtensionArray(column[int(start.is_header) :])) for column in rows.columns]
    return Table(source, header, columns, line_of, points_may_group=separator == ";")


def _without_titles(text: str, start: Start) -> tuple[str, str]:
    """The table's own lines, with no padding that would hide a quote or count as a cell, and their separator."""
    text, first = text[start.offset :], start.text
    if first.startswith("# "):  # numpy.savetxt's header, which may be separated otherwise than its rows
        names, _, text = text[2:].partition("\n")
        first = text.lstrip("\n").partition("\n")[0]
        text = f"{separator_of(first).join(name.strip() for name in names.split(separator_of(names)) if name)}\n{text}"
    separator = separator_of(first, text[:10_000])
    if separator == " ":
        text = re.sub(r"(?m)^ +| +$| +(?= )", "", text)
    elif re.search(rf'{re.escape(separator)} +"', text[:100_000]):
        text = re.sub(rf'(?<={re.escape(separator)}) +(?=")', "", text)
    return text if text.endswith("\n") else text + "\n", separator


def _parsed(source: str, text: str, separator: str, first_line: int) -> pa.Table:
    most = re.sub('"[^"]*"', "", text[:1_000_000]).partition("\n")[0].count(separator) + 1
    as_text = csv.ConvertOptions(column_types={f"f{i}": pa.string() for i in range(most)}, check_utf8=False)
    faults: list[Any] = []

    def note(row: Any) -> str:
        faults.extend([row] * bool(_FILLED_LINE.match(row.text)))
        return "error" if faults else "skip"

    def parse(text: str, on_fault: Any = None) -> pa.Table:
        block = LONGEST_ROW if on_fault else 1 << 18  # small ones stay in the cache
        reading = csv.ReadOptions(autogenerate_column_names=True, block_size=block, use_threads=not on_fault)
        parsing = csv.ParseOptions(delimiter=separator, newlines_in_values='"' in text, invalid_row_handler=on_fault)
        rows = csv.read_csv(pa.BufferReader(text.encode()), reading, parsing, as_text)
        if rows.num_columns > most:
            raise InputError(f"{source}, line {first_line}: a stray quotation mark")
        return rows

    try:
        return parse(text)
    except pa.ArrowInvalid:  # perhaps for no more than a long row, a blank one, or spare separators
        mark = re.escape(separator)
        text = re.sub(rf"(?m)^((?:[^{mark}\n]*+{mark}){{{most - 1}}}[^{mark}\n\"]*+){mark}+$", r"\1", text)
    try:
        return parse(text, note)
    except pa.ArrowInvalid:
        if not faults:
            raise InputError(f"{source} has a stray quotation mark, or an endless cell") from None
    row = faults[0]
    line = first_line + text.count("\n", 0, max(f"\n{text}".find(f"\n{row.text}\n"), 0))
    if row.text.count('"') % 2 or "\n" in row.text:
        raise InputError(f"{source}, line {line}: a stray quotation mark")
    bracketed = re.search(rf"[(\[][^)\]]*{mark}[^)\]]*[)\]]", row.text) if '"' not in row.text else None
    why = f"; a cell such as {bracketed[0][:30]} needs quotes around it" if bracketed else ""
    cells = f"{row.expected_columns} cell{'s' * (row.expected_columns > 1)}"
    raise InputError(f"{source}, line {line}: expected {cells}, not {row.actual_columns}{why}")


def _without_blanks(rows: pa.Table) -> pa.Table:
    def is_blank(column: Any) -> Any:
        return pc.equal(pc.utf8_trim(column, _BLANK), "").to_numpy(zero_copy_only=False)

    may_be_blank = pc.or_(pc.less(rows.column(0), "!"), pc.starts_with(rows.column(0), "\xa0"))
    blank = pc.indices_nonzero(may_be_blank).to_numpy()
    for column in rows.columns:
        blank = blank[is_blank(column.take(blank))] if len(blank) else blank
    return rows.filter(~np.isin(np.arange(len(rows)), blank)) if len(blank) else rows


def _refuse_swallowed_rows(source: str, rows: pa.Table, separator: str, line_of: Callable[[int], int]) -> None:
    """A quote that is not closed takes the rows below into its cell."""
    for column in rows.columns:
        for row in np.flatnonzero(pc.match_substring(column, "\n").to_numpy(zero_copy_only=False)).tolist():
            lines = column[row].as_py().split("\n")[1:]
            if any(line.count(separator) >= rows.num_columns - 1 and cells_of(line) for line in lines):
                raise InputError(f"{source}, line {line_of(row)}: a stray quotation mark")
