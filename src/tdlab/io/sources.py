"""From a file of any kind that logs come in, or a frame, to a table."""

import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from tdlab.errors import InputError
from tdlab.io.files import scratch_folder
from tdlab.io.frames import Frame
from tdlab.io.opening import confined_database, open_table, table_text
from tdlab.io.plain import read_plain
from tdlab.io.table import Table, literal

LARGE = 1 << 20  # bytes from which the short cut is tried

Source = Table | Frame


def read_source[Result](source: Any, read: Callable[[Source], Result], known: Callable[[str], object]) -> Result:
    """Call `read` on the table in a file or frame. `known` says whether a cell is a name that a header might hold."""
    if not isinstance(source, str | os.PathLike):
        return read(Frame("the frame", _as_pandas(source)))
    path = Path(os.path.expanduser(source))  # noqa: PTH111  (Path's own method raises on odd names)
    opening, size = b"", 0
    with suppress(OSError):  # open_table says what is wrong
        if path.is_file():
            with path.open("rb") as file:
                opening, size = file.read(4), path.stat().st_size
    if opening == b"PAR1":
        return read(_parquet(path))
    if opening == b"PK\x03\x04":
        raise InputError(f"{path} is a workbook or a zip archive; save the table as CSV")
    if opening.startswith(b'{"') or {".jsonl", ".ndjson", ".json"} & {suffix.lower() for suffix in path.suffixes[-2:]}:
        return read(_json_lines(path))
    if size >= LARGE:
        with suppress(InputError):  # the careful reader may do better, and has the last word
            if frame := read_plain(path, str(path)):
                return read(frame)
    with open_table(path, known, any_header=True) as table:
        if table.header and table.copy.stat().st_size >= LARGE:  # it may be plain, once unzipped and rid of its titles
            with suppress(InputError):
                if frame := read_plain(table.copy, str(path), table.first_line):
                    return read(frame)
        return read(table)


def _as_pandas(source: Any) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        named = [name for name in source.index.names if name is not None and name not in source.columns]
        return source.reset_index(named) if named else source
    if type(source).__module__.startswith("polars") and hasattr(source, "lazy"):
        columns = {column.name: column for column in source.lazy().collect()}
        return pd.DataFrame(
            {name: cells.to_list() if cells.dtype.is_nested() else cells.to_numpy() for name, cells in columns.items()}
        )
    raise InputError(f"a log is a file or a pandas or Polars frame, or a list of those, not {type(source).__name__}")


def _parquet(path: Path) -> Frame:
    import duckdb

    with scratch_folder() as folder, confined_database(folder) as database:
        try:
            copy = shutil.copyfile(path, Path(folder, "table.parquet"))
            return Frame(str(path), database.sql(f"FROM read_parquet({literal(copy)}, hive_partitioning = false)").df())
        except OSError as error:
            raise InputError(f"cannot make a working copy of {path} in {folder}: {error.strerror}") from None
        except duckdb.OutOfMemoryException:
            raise MemoryError from None
        except duckdb.Error:
            raise InputError(f"cannot read {path} as Parquet; it may be damaged or cut short") from None


def _json_lines(path: Path) -> Frame:
    rows = {}
    for number, line in enumerate(table_text(path).split("\n"), 1):
        if line.strip():
            with suppress(ValueError, RecursionError):
                rows[number] = json.loads(line)
            if not isinstance(rows.get(number), dict):
                raise InputError(f"{path}, line {number}: JSON Lines needs one whole JSON object on each line")
    return Frame(str(path), pd.DataFrame(list(rows.values()), dtype=object), list(rows))
