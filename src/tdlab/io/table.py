"""The columns of a file or frame, and their strict conversion to numbers, times, flags and labels."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tdlab.errors import InputError
from tdlab.io.header import listed, plain
from tdlab.io.labels import numbered, renumbered, unfit
from tdlab.io.numerals import as_numbers, as_times, as_vector, doubtful_mark

_TRUE, _FALSE = re.compile(r"true|t|yes|y|1([.,]0*)?"), re.compile(r"|false|f|no|n|0([.,]0*)?")
_TEXT = pd.ArrowDtype(pa.string())


@dataclass
class Table:
    """Rows of data, with no blank ones. `header` is empty if the file has none."""

    source: str
    header: list[str]
    columns: list[pd.Series]
    line_of: Callable[[int], int] | None = None  # in the file; without it, messages count rows from 1
    points_may_group: bool = False  # whether it was saved where 1.200 can mean 1200

    @classmethod
    def of(cls, source: str, frame: pd.DataFrame, line_of: Callable[[int], int] | None = None) -> Self:
        if not len(frame):
            raise InputError(f"{source} has no rows")
        parts = [part for name, column in frame.items() for part in _spread(str(name).strip(), column).items()]
        return cls(source, [name for name, _ in parts], [column for _, column in parts], line_of)

    @property
    def size(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @property
    def width(self) -> int:
        return len(self.columns)

    def place(self, row: int) -> str:
        return f"{self.source}, line {self.line_of(row)}" if self.line_of else f"{self.source}, row {row + 1}"

    def name(self, column: int) -> str:
        return (self.header and self.header[column]) or f"column {column + 1}"

    def cell(self, row: int, column: int) -> str:
        return _text(self.columns[column].iloc[row])

    def contents(self) -> str:
        return f"it has {listed(self.header)}" if self.header else "it has no header, so give columns by number, from 1"

    def named(self, role: str, name: str) -> list[int]:
        """A column by its name, or by its number from 1. Commas join several."""
        for matches in (
            [column for column, own in enumerate(self.header) if own == name.strip()],
            [column for column, own in enumerate(self.header) if own.startswith(f"{name}[")],
            [column for column, own in enumerate(self.header) if key_of(own) == key_of(name) and "," not in name],
        ):
            if len({self.header[column] for column in matches}) < len(matches):
                raise InputError(f"{self.source}: several columns are named {name!r}; give the {role}'s number")
            if matches:
                return matches
        if "," in name:
            return [column for part in name.split(",") for column in self.named(role, part)]
        if name.isdecimal() and 1 <= int(name) <= self.width:
            return [int(name) - 1]
        raise InputError(f"{self.source} has no column {name!r} for the {role}; {self.contents()}")

    def refuse(self, bad: NDArray[Any], column: int, rule: str) -> None:
        """Name the first of the bad rows, if there is one."""
        if np.any(bad):
            cell = self.cell(row := int(bad.argmax()), column)
            shown = repr(cell[:40]) if cell.strip() else "empty"
            raise InputError(f"{self.place(row)}: {self.name(column)} is {shown}, but {rule}")

    def with_vectors(self) -> Table:
        """A column whose cells are printed vectors becomes a column for each place in them."""
        header, columns = list[str](), list[pd.Series]()
        for column, cells in enumerate(self.columns):
            parts = {self.name(column): cells}
            if self.header and cells.dtype.kind not in "biuf" and (first := as_vector(self.cell(0, column))):
                texts, (codes,) = self._texts(column)
                vectors = [as_vector(text) if text.strip() else [""] * len(first) for text in texts]
                if all(len(vector or ()) == len(first) for vector in vectors):
                    places = enumerate(zip(*vectors, strict=True))
                    parts = {f"{self.name(column)}[{i}]": pd.Series(part, dtype=_TEXT)[codes] for i, part in places}
            header += parts
            columns += parts.values()
        return Table(self.source, self.header and header, columns, self.line_of)

    def numbers(self, *columns: int, finite: bool = True) -> NDArray[np.float64]:
        """(columns, rows). Without `finite`, nan and inf pass, and an empty cell or R's NA is nan."""
        found, written = np.empty((len(columns), self.size)), {}
        for values, column in zip(found, columns, strict=True):
            if (cells := self.columns[column]).dtype.kind in "biuf":
                values[:] = cells.to_numpy() if isinstance(cells.dtype, np.dtype) else cells.astype(float)
            else:
                values[:], unread, written[column] = as_numbers(self._strings(column))
                self.refuse(unread, column, "must be a number such as -1234.5")
            if finite:
                self.refuse(~np.isfinite(values), column, "must be finite")
        if mark := doubtful_mark(list(written.values()), self.points_may_group):
            rule = "its mark could be decimal or group thousands; use one decimal mark, and no grouping"
            for column, cells in written.items():
                self.refuse(pc.match_substring(cells, mark).to_numpy(zero_copy_only=False), column, rule)
        return found

    def times(self, *columns: int) -> list[NDArray[Any]]:
        """Each way to read the rows' times, which may span a date and a time of day. They are numbers or datetimes.

        Whole numbers stay whole, as a float cannot hold a count of nanoseconds.
        """
        cells = self.columns[columns[0]]
        if len(columns) == 1 and cells.dtype.kind in "mM":
            moments = cells + pd.Timestamp(0) if cells.dtype.kind == "m" else cells
            return [pd.to_datetime(moments, utc=True).dt.tz_localize(None).to_numpy()]
        if _is_whole(cells, "iu") and len(columns) == 1:
            return [cells.to_numpy()]
        strings = [self._strings(column) for column in columns]
        if len(columns) == 1 and not np.any(as_numbers(strings[0][:1000])[1]):
            with suppress(pa.ArrowInvalid):
                return [pc.cast(strings[0], pa.int64()).to_numpy(zero_copy_only=False)]
            return [self.numbers(*columns, finite=False)[0]]
        joined = pc.binary_join_element_wise(*strings, " ")
        for kind in pa.timestamp("ns"), pa.timestamp("ns", "UTC"):  # the usual spellings, quickly
            with suppress(pa.ArrowInvalid):
                return [pc.cast(joined, kind).to_numpy(zero_copy_only=False)]
        codes, distinct = pd.factorize(pd.arrays.ArrowExtensionArray(joined))
        return [times.dt.tz_localize(None).to_numpy()[codes] for times in as_times(distinct.tolist())]

    def flags(self, column: int) -> NDArray[np.bool_]:
        """(rows,) An empty cell is false."""
        if _is_whole(self.columns[column], "biu"):
            values = self.columns[column].to_numpy()
        else:
            texts, (codes,) = self._texts(column)
            words = [text.strip().casefold() for text in texts]
            meanings = [1 if _TRUE.fullmatch(word) else 0 if _FALSE.fullmatch(word) else 2 for word in words]
            values = renumbered(codes, np.array(meanings))
        if values.min() < 0 or values.max() > 1:
            self.refuse((values < 0) | (values > 1), column, "must be true or false, yes or no, or 1 or 0")
        return values.astype(bool)

    def labels(self, *columns: int, empty: bool = False) -> tuple[list[Any], NDArray[np.int32]]:
        """The labels that these columns share, and (columns, rows) indices into them. With `empty`, "" is one."""
        if all(_is_whole(self.columns[column]) for column in columns):
            return _whole_labels([self.columns[column].to_numpy() for column in columns])
        for column in columns:
            if (cells := self.columns[column]).dtype.kind == "f":
                values = cells.to_numpy(na_value=np.nan)
                rule = "a float so large has lost its last digits; read this column as text or as whole numbers"
                self.refuse(abs(values) >= 2 ** (np.finfo(values.dtype).nmant + 1), column, rule)
        texts, codes = self._texts(*columns)
        if (bad := unfit(texts, empty)).any():
            for column, own in zip(columns, codes, strict=True):
                self.refuse(bad[own], column, "must be a label: plain text on one line")
        return numbered(texts, codes)

    def _strings(self, column: int) -> Any:
        if self.columns[column].dtype == _TEXT and not (cells := pa.array(self.columns[column])).null_count:
            return cells
        texts, (codes,) = self._texts(column)
        return pa.array(texts, pa.string()).take(codes)

    def _texts(self, *columns: int) -> tuple[list[str], NDArray[np.int32]]:
        texts: list[str] = []
        codes = np.empty((len(columns), self.size), np.int32)
        for own, column in zip(codes, columns, strict=True):
            if (cells := self.columns[column]).dtype == _TEXT:
                chunks = pc.dictionary_encode(pa.chunked_array(pa.array(cells)), "encode").chunks
                np.concatenate([chunk.indices for chunk in chunks], out=own)
                distinct = chunks[-1].dictionary.to_pylist()
            else:
                try:
                    own[:], distinct = pd.factorize(cells, use_na_sentinel=False)
                except TypeError:  # lists or dicts
                    own[:], distinct = pd.factorize(cells.map(_text))
            own += len(texts)
            texts += map(_text, distinct)
        return texts, codes


def key_of(name: str) -> str:
    """Like `plain`, but it keeps the place in a name such as state[1]."""
    return plain(re.sub(r"\[(\d+)(?::\w+)?\]", r"\1", name))


def _is_whole(cells: pd.Series, kinds: str = "i") -> bool:
    return isinstance(cells.dtype, np.dtype) and cells.dtype.kind in kinds


def _whole_labels(columns: list[NDArray[Any]]) -> tuple[list[Any], NDArray[np.int32]]:
    low, high = min(int(column.min()) for column in columns), max(int(column.max()) for column in columns)
    if high - low > len(columns[0]):
        distinct, inverse = np.unique(columns, return_inverse=True)
        return distinct.tolist(), inverse.reshape(len(columns), -1).astype(np.int32)
    codes, seen = np.empty((len(columns), len(columns[0])), np.int32), np.zeros(high - low + 1, bool)
    for own, column in zip(codes, columns, strict=True):
        own[:] = offsets = column - np.int64(low) if low else column
        if not seen.all():
            seen[offsets] = True
    return (np.flatnonzero(seen) + low).tolist(), codes if seen.all() else (seen.cumsum(dtype=np.int32) - 1)[codes]


def _text(cell: Any) -> str:
    if type(cell) is str:
        return cell
    if isinstance(cell, np.ndarray | list | tuple):
        return str(tuple(item.item() if isinstance(item, np.generic) else item for item in cell))
    return "" if pd.isna(cell) else str(cell)


def _spread(name: str, column: pd.Series) -> dict[str, pd.Series]:
    """A column of lists of one length becomes a column for each place in them."""
    if column.dtype != object or not (present := column.notna().to_numpy()).any():
        return {name: column}
    cells = column.to_numpy()[present]
    if not all(isinstance(cell, np.ndarray | list | tuple) and len(cell) == len(cells[0]) > 0 for cell in cells):
        return {name: column}
    parts = pd.DataFrame(list(map(list, cells)), np.flatnonzero(present))
    if not present.all():  # with gaps, whole numbers would become floats
        whole = dict.fromkeys(parts.select_dtypes("integer"), object)
        parts = parts.astype(whole).reindex(range(len(column)))
    fields = [f":{field}" for field in getattr(cells[0], "_fields", ())] or [""] * parts.shape[1]
    return {f"{name}[{place}{field}]": parts[place] for place, field in enumerate(fields)}
