"""A data frame, read by the same rules as a Table of text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tdlab.errors import InputError
from tdlab.io.labels import numbered, unfit
from tdlab.io.table import FLAG_RULE, LABEL_RULE, NUMBER_RULE

_FLAGS = dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], 1) | dict.fromkeys(
    ["false", "f", "no", "n", "0", "0.0", ""], 0
)


class Frame:
    """Messages count rows from 1, or give the `lines` of the file that they came from."""

    def __init__(self, source: str, frame: pd.DataFrame, lines: Sequence[int] | None = None) -> None:
        self.source, self.size, self._lines = source, len(frame), lines
        if not self.size:
            raise InputError(f"{source} has no rows")
        self.header: list[str] = []
        self.columns: list[pd.Series] = []
        for name, column in frame.items():
            parts = _spread(str(name).strip(), column)
            self.header += parts
            self.columns += parts.values()
        self.width = len(self.header)

    def place(self, row: int) -> str:
        return f"{self.source}, row {row + 1}" if self._lines is None else f"{self.source}, line {self._lines[row]}"

    def refuse(self, bad: NDArray[Any], column: int, rule: str) -> None:
        """Name the first of the bad rows, if there is one."""
        if bad.any():
            row = int(bad.argmax())
            cell = _text(self.columns[column].iloc[row])
            raise InputError(
                f"{self.place(row)}: {self.header[column]} is {repr(cell[:40]) if cell else 'empty'}, but {rule}"
            )

    def numbers(self, *columns: int, finite: bool = True) -> NDArray[np.float64]:
        """(columns, rows). Without `finite`, nan and inf pass, and an empty cell is nan."""
        found = np.empty((len(columns), self.size))
        for values, column in zip(found, columns, strict=True):
            cells = self.columns[column]
            if cells.dtype.kind in "biuf":
                values[:] = cells.to_numpy() if isinstance(cells.dtype, np.dtype) else cells.astype(float)
            else:
                texts, (codes,) = self._texts(column)
                distinct = pd.to_numeric(pd.Series(texts), errors="coerce").to_numpy(float)
                self.refuse((np.isnan(distinct) & np.array(list(map(bool, texts))))[codes], column, NUMBER_RULE)
                values[:] = distinct[codes]
            if finite:
                self.refuse(~np.isfinite(values), column, "must be finite")
        return found

    def flags(self, column: int) -> NDArray[np.bool_]:
        """(rows,) An empty cell is false."""
        if _is_whole(self.columns[column], "biu"):
            values = self.columns[column].to_numpy()
        else:
            texts, (codes,) = self._texts(column)
            values = np.array([_FLAGS.get(text.strip().casefold(), 2) for text in texts], np.int8)[codes]
        if values.min() < 0 or values.max() > 1:
            self.refuse((values < 0) | (values > 1), column, FLAG_RULE)
        return values.astype(bool)

    def labels(self, *columns: int, empty: bool = False) -> tuple[list[Any], NDArray[np.int32]]:
        """The labels that these columns share, and (columns, rows) indices into them. With `empty`, "" is one."""
        if all(_is_whole(self.columns[column]) for column in columns):
            return _whole_labels([self.columns[column].to_numpy() for column in columns])
        texts, codes = self._texts(*columns)
        bad = unfit(texts, empty)
        for column, own in zip(columns, codes, strict=True):
            self.refuse(bad[own], column, LABEL_RULE)
        return numbered(texts, codes)

    def _texts(self, *columns: int) -> tuple[list[str], NDArray[np.int32]]:
        texts: list[str] = []
        codes = np.empty((len(columns), self.size), np.int32)
        for own, column in zip(codes, columns, strict=True):
            cells = self.columns[column]
            try:
                own[:], distinct = pd.factorize(cells, use_na_sentinel=False)
            except TypeError:  # lists or dicts
                own[:], distinct = pd.factorize(cells.map(_text))
            own += len(texts)
            texts += map(_text, distinct)
        return texts, codes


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
    parts = pd.DataFrame(list(map(list, cells)), np.flatnonzero(present)).reindex(range(len(column)))
    fields = [f":{field}" for field in getattr(cells[0], "_fields", ())] or [""] * parts.shape[1]
    return {f"{name}[{place}{field}]": parts[place] for place, field in enumerate(fields)}
