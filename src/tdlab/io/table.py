"""A table's rows as text, and their strict conversion to numbers, flags and labels."""

import csv
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tdlab.errors import InputError
from tdlab.io.labels import numbered, unfit

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Each gives NULL for a cell that it cannot read. The first case is the fast one.
MACROS = r"""
CREATE MACRO ungrouped(cell) AS CASE
    WHEN regexp_full_match(cell, '[ (+−-]*[1-9]\d{0,2}(,\d{3})+\.\d+[ )]*') THEN replace(cell, ',', '')
    WHEN regexp_full_match(cell, '[ (+−-]*[1-9]\d{0,2}([. \xa0\x{202f}]\d{3})+,\d+[ )]*')
    THEN regexp_replace(cell, '[. \xa0\x{202f}]', '', 'g')
    ELSE cell
END;
CREATE MACRO tidy(cell) AS trim(replace(replace(cell, ',', '.'), '−', '-'), ' ' || chr(9) || chr(160));
CREATE MACRO is_empty(cell) AS coalesce(tidy(cell), '') = '';
CREATE MACRO as_number(cell) AS CASE
    WHEN try_cast(cell AS DOUBLE) IS NOT NULL THEN try_cast(cell AS DOUBLE)
    WHEN ends_with(tidy(cell), '%') THEN try_cast(tidy(tidy(cell)[:-2]) AS DOUBLE) / 100
    WHEN regexp_full_match(tidy(cell), '-?\d+ ?/ ?[1-9]\d*')
    THEN try_cast(split_part(tidy(cell), '/', 1) AS DOUBLE) / try_cast(split_part(tidy(cell), '/', 2) AS DOUBLE)
    WHEN try_cast(tidy(cell) AS DOUBLE) IS NOT NULL THEN try_cast(tidy(cell) AS DOUBLE)
    ELSE try_cast(regexp_replace(tidy(ungrouped(cell)), '^\((\d.*)\)$', '-\1') AS DOUBLE) -- (5) is an accountant's -5
END;
CREATE MACRO as_flag(cell) AS CASE
    WHEN try_cast(cell AS BOOLEAN) IS NOT NULL THEN try_cast(cell AS BOOLEAN)
    WHEN as_number(cell) IN (0, 1) THEN as_number(cell) = 1
    ELSE try_cast(tidy(cell) AS BOOLEAN)
END;
"""
NUMBER_RULE = "must be a number such as -1234.5"
FLAG_RULE = "must be true or false, yes or no, or 1 or 0"
LABEL_RULE = "must be a label: plain text on one line"
_THOUSANDS = r"\s*[-+−(]?[1-9]\d{0,2},\d{3}\)?\s*"


class Table:
    """The data rows of a file, in its order, with no blank ones.

    `rows` is a lazy DuckDB relation of text columns c0, c1, ..., also known to `database` as the view `cells`. Queries
    on it may use as_number(cell) and as_flag(cell). `header` is empty if the file has none.
    """

    def __init__(
        self, source: str, database: "DuckDBPyConnection", copy: Path, delimiter: str, line: int, has_header: bool
    ) -> None:
        self.source, self.database = source, database
        self.copy, self._delimiter, self.first_line, self._has_header = copy, delimiter, line, has_header
        first = next(self._records(), (line, [""]))[1]
        self.header = [name.strip() for name in first] if has_header else []
        self.width, self.size = len(first), 0
        names = [f"c{column}" for column in range(self.width)]
        self.rows = database.sql(
            f"FROM read_csv({literal(copy)}, auto_detect = false, header = {has_header}, delim = {literal(delimiter)}, "
            f"quote = '\"', escape = '\"', new_line = '\\n', strict_mode = true, hive_partitioning = false, "
            f"columns = {dict.fromkeys(names, 'VARCHAR')})" + " WHERE c0 IS NOT NULL" * (self.width == 1)
        )
        self.rows.create_view("cells")

    def count_rows(self, filled_lines: int) -> None:
        """Set `size`, and prove that no row is lost: there is one for each line, or else for each record."""
        self.size = self.rows.shape[0]
        if self.size != filled_lines - self._has_header and self.size != self.check_widths():
            raise InputError(f"{self.source}: not every row could be read; look for a stray quotation mark")

    def check_widths(self) -> int:
        """Name the first malformed row, or else count the rows. This is slow, and seldom needed."""
        total = -self._has_header
        for line, cells in self._records(strict=True):
            if len(cells) < self.width or any(cells[self.width :]):
                raise InputError(f"{self.source}, line {line}: expected {self.width} cells, not {len(cells)}")
            total += 1
        return total

    def place(self, row: int) -> str:
        return f"{self.source}, line {self._record(row)[0]}"

    def refuse(self, bad: NDArray[Any], column: int, rule: str) -> None:
        """Name the first of the bad rows, if there is one."""
        if bad.any():
            line, cells = self._record(int(bad.argmax()))
            name = (self.header and self.header[column]) or f"column {column + 1}"
            cell = repr(cells[column][:40]) if cells[column].strip() else "empty"
            raise InputError(f"{self.source}, line {line}: {name} is {cell}, but {rule}")

    def numbers(self, *columns: int, finite: bool = True) -> NDArray[np.float64]:
        """(columns, rows). Without `finite`, nan and inf pass, and an empty cell or R's NA is nan."""
        empty = "'nan'::DOUBLE" if not finite else "NULL"
        found = self._fetch(f"coalesce(as_number({{0}}), if(is_empty({{0}}) OR {{0}} = 'NA', {empty}, NULL))", columns)
        for column, values in zip(columns, found, strict=True):
            self.refuse(np.ma.getmaskarray(values), column, NUMBER_RULE)
            if finite:
                self.refuse(~np.isfinite(values), column, "must be finite")
        self._check_commas(columns)
        return np.array(found, np.float64)

    def flags(self, column: int) -> NDArray[np.bool_]:
        """(rows,) An empty cell is false."""
        (values,) = self._fetch("coalesce(as_flag({0}), if(is_empty({0}), false, NULL))", (column,))
        self.refuse(np.ma.getmaskarray(values), column, FLAG_RULE)
        return np.asarray(values)

    def labels(self, *columns: int, empty: bool = False) -> tuple[list[Any], NDArray[np.int32]]:
        """The labels that these columns share, and (columns, rows) indices into them. With `empty`, "" is one."""
        cells = " UNION ".join(f"SELECT DISTINCT coalesce(c{column}, '') FROM cells" for column in columns)
        self.database.execute(f"CREATE OR REPLACE TYPE label AS ENUM ({cells})")
        texts = self.database.sql("SELECT enum_range(NULL::label)").fetchall()[0][0]
        codes = np.array(self._fetch("enum_code(coalesce({0}, '')::label)", columns))
        bad = unfit(texts, empty)
        for column, own in zip(columns, codes, strict=True):
            self.refuse(bad[own], column, LABEL_RULE)
        return numbered(texts, codes)

    def _check_commas(self, columns: tuple[int, ...]) -> None:
        """A comma is the decimal mark only where it cannot be grouping thousands."""
        cell = f"SELECT unnest([{', '.join(f'c{column}' for column in columns)}]) AS cell FROM cells"
        cell = f"SELECT if(contains(cell, ','), ungrouped(cell), cell) AS cell FROM ({cell})"
        commas, decimal, points = self.database.sql(
            f"SELECT bool_or(contains(cell, ',')), "
            f"bool_or(if(contains(cell, ','), NOT regexp_full_match(cell, '{_THOUSANDS}'), false)), "
            f"bool_or(contains(cell, '.')) FROM ({cell})"
        ).fetchall()[0]
        if commas and (points or not decimal):
            marks = f"contains(ungrouped({{0}}), '{'.' if decimal else ','}')"
            for column, marked in zip(columns, self._fetch(marks, columns), strict=True):
                rule = "its mark could be decimal or group thousands; use one decimal mark, and no grouping"
                self.refuse(np.ma.filled(marked, False), column, rule)

    def _fetch(self, expression: str, columns: tuple[int, ...]) -> list[NDArray[Any]]:
        selected = ", ".join(f"{expression.format(f'c{column}')} AS v{i}" for i, column in enumerate(columns))
        return list(self.rows.project(selected).fetchnumpy().values())

    def _record(self, row: int) -> tuple[int, list[str]]:
        return next(islice(self._records(), row + self._has_header, None))

    def _records(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each record under the line that it begins on, which DuckDB does not tell."""
        with self.copy.open(encoding="utf-8", newline="") as file:
            reader = csv.reader(file, delimiter=self._delimiter, skipinitialspace=True, strict=strict)
            line = self.first_line
            try:
                for cells in reader:
                    if cells:
                        yield line, cells
                    line = self.first_line + reader.line_num
            except csv.Error:
                raise InputError(f"{self.source}, line {line}: a stray quotation mark, or an endless cell") from None


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"
