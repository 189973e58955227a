"""From a file of any kind that tables come in, or a frame, to a Table."""

import json
import os
import re
import sys
from array import array
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tdlab.errors import InputError
from tdlab.io.delimited import read_delimited
from tdlab.io.files import is_parquet, read_text
from tdlab.io.header import role_of
from tdlab.io.table import Table

_WHOLE_LINES = re.compile(r"(?s:.{1,500000}).*")


def read_source(source: Any, known: Callable[[str], object] = role_of, any_header: bool = False) -> Table:
    """`known` says whether a cell is a name that a header might hold. With `any_header`, other words will do."""
    if not isinstance(source, str | os.PathLike):
        return Table.of("the frame", _as_pandas(source))
    path = Path(os.path.expanduser(source))  # noqa: PTH111  (Path's own method raises on odd names)
    if is_parquet(path):
        return _parquet(path)
    text = read_text(path)
    if text.startswith('{"') or {".jsonl", ".ndjson", ".json"} & {suffix.lower() for suffix in path.suffixes[-2:]}:
        return _json_lines(path, text)
    return read_delimited(str(path), text, known, any_header)


def _as_pandas(source: Any) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        named = [name for name in source.index.names if name is not None and name not in source.columns]
        return source.reset_index(named) if named else source
    if type(source).__module__.startswith("polars") and hasattr(source, "lazy"):
        return _from_arrow(source.lazy().collect().to_arrow())
    raise InputError(f"a log is a file or a pandas or Polars frame, or a list of those, not {type(source).__name__}")


def _from_arrow(table: pa.Table) -> pd.DataFrame:
    """Whole numbers with gaps stay whole, where floats would round an id."""
    return table.to_pandas(integer_object_nulls=True, ignore_metadata=True)


def _parquet(path: Path) -> Table:
    from pyarrow.parquet import ParquetFile

    try:
        with path.open("rb") as file:  # so that its name is never taken for an address
            return Table.of(str(path), _from_arrow(ParquetFile(pa.BufferReader(file.read())).read()))
    except pa.ArrowException, OSError, UnicodeError:
        raise InputError(f"cannot read {path} as Parquet; it may be damaged or cut short") from None


def _json_lines(path: Path, text: str) -> Table:
    """A lot at a time, with equal texts shared, as parsed rows take several times the room of the file."""
    frames, numbers, first = list[pd.DataFrame](), array("q"), 1
    for lot in _WHOLE_LINES.finditer(text):
        lines = {number: line for number, line in enumerate(lot[0].split("\n"), first) if line.strip()}
        if (rows := _objects(lines.values())) is None:
            bad = next(number for number, line in lines.items() if not _objects([line]))
            raise InputError(f"{path}, line {bad}: JSON Lines needs one whole JSON object on each line")
        frames.append(_shared(pd.DataFrame(rows, dtype=object)))
        numbers.extend(lines)
        first += lot[0].count("\n")
    return Table.of(str(path), pd.concat(frames or [pd.DataFrame()], ignore_index=True), numbers.__getitem__)


def _objects(lines: Collection[str]) -> list[Any] | None:
    """None unless each of these lines holds one. Parsed together they are quicker, and share their keys."""
    with suppress(ValueError, TypeError, RecursionError):
        rows = [row for (row,) in json.loads("[" + ",\n".join(f"[{line}]" for line in lines) + "]")]
        if len(rows) == len(lines) and all(type(row) is dict for row in rows):
            return rows
    return None


def _shared(frame: pd.DataFrame) -> pd.DataFrame:
    share = np.frompyfunc(lambda cell: sys.intern(cell) if type(cell) is str else cell, 1, 1)
    return pd.DataFrame(share(frame.to_numpy()), columns=frame.columns, dtype=object)
