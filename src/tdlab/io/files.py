"""Reading text as people save it, and writing files without ever losing the old one."""

import csv
import gzip
import io
import json
import math
import os
import re
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tdlab.errors import InputError, one_of, require_room

if TYPE_CHECKING:
    import pandas as pd

FilePath = str | os.PathLike[str]
FORMULA = re.compile(r"(?![-+]?\d*\.?\d+$)'*\s*[-+=@]|[\t\r]")  # text that a spreadsheet would run; -1 is no such
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
SHEET = re.compile(r"(.+\.(?:xls[xmb]?|ods))#(.+)", re.IGNORECASE)

drafts: set[Path] = set()  # the unfinished files


def read_text(path: FilePath) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file, which may be gzipped, or a workbook's sheet as CSV.

    Every line ends with \\n. `book.xlsx#Data` names a sheet.
    """
    import charset_normalizer

    file, sheet = named.groups() if (named := SHEET.fullmatch(os.fspath(path))) else (path, None)
    try:
        require_room(f"reading {path}", 4 * Path(file).stat().st_size)
        content = Path(file).read_bytes()
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _sheet(file, content, sheet)
    matches = charset_normalizer.from_bytes(content, threshold=10, cp_isolation=["utf_8", "utf_16", "cp1252"])
    # Bytes are almost never valid UTF-8 by chance, whichever reading looks more like a language.
    match = next((m for m in matches if "utf_8" in m.could_be_from_charset and "\0" not in str(m)), matches.best())
    if match is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252")
    text = str(match)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _sheet(path: FilePath, content: bytes, name: str | None) -> str:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = book.sheet_names if name is None else [one_of(f"sheet of {path}", name, book.sheet_names)]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(False) for name in names}
        sheets = {name: rows for name, rows in sheets.items() if rows}
    except CalamineError:
        raise InputError(f"{path} is a zip archive, or a workbook that is damaged or locked; save it as CSV") from None
    if len(sheets) > 1:
        raise InputError(f"{path} has the sheets {', '.join(sheets)}; name one, as in {path}#{next(iter(sheets))}")
    text = io.StringIO()
    for row in next(iter(sheets.values()), []):
        whole = [
            int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell for cell in row
        ]
        csv.writer(text, lineterminator="\n").writerow(whole)
    return text.getvalue()


def is_parquet(path: Path) -> bool:
    with suppress(OSError):  # read_text says what is wrong
        if path.is_file():
            with path.open("rb") as file:
                return file.read(4) == b"PAR1"
    return False


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield a new file to write, which takes the place of `path` only once it is whole."""
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    drafts.add(draft)
    try:
        if is_stream(path):
            yield Path(path)
            return
        draft.touch()
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        with suppress(OSError):
            draft.unlink()
        drafts.discard(draft)


def is_stream(path: FilePath) -> bool:
    """Such as /dev/null or a named pipe, which must be written to and never replaced."""
    return Path(path).is_char_device() or Path(path).is_fifo()


def discard_drafts() -> None:
    """For a process that is about to end without unwinding."""
    for draft in list(drafts):
        with suppress(OSError):
            draft.unlink()


def check_writable(path: FilePath) -> None:
    """Refuse a path that `replacing` could not write, so that a long run need not be wasted."""
    try:
        folder, stream = Path(path).is_dir(), is_stream(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    if folder:
        raise InputError(f"cannot write {path}: it is a folder")
    if _suffixes(path) & WORKBOOKS:
        raise InputError(f"cannot write {path}: tdlab writes no workbooks; a table can be .csv or .parquet")
    if not stream and not os.access(Path(path).resolve().parent, os.W_OK | os.X_OK):
        raise InputError(f"cannot write {path}: its folder is missing or read-only")


def _suffixes(path: FilePath) -> set[str]:
    """Of the name given, and of the file that it links to."""
    return {Path(name).suffix.lower() for name in (path, os.path.realpath(path))}


def write_table(table: "pd.DataFrame", path: FilePath) -> None:
    """Write Parquet if the name says so, and else CSV whose text a spreadsheet never takes for a formula."""
    check_writable(path)
    parquet = ".parquet" in _suffixes(path)
    as_text = str if parquet else _defused
    texts = table.columns[table.dtypes.map(lambda dtype: dtype.kind not in "biuf")]
    table = table.assign(**{name: table[name].map(as_text, na_action="ignore") for name in texts})
    with replacing(path) as draft:
        if parquet:
            with draft.open("wb") as file:  # so that its name is never taken for an address
                table.to_parquet(file, index=False)
        else:
            table.rename(columns=_defused).to_csv(draft, index=False)


def _defused(cell: object) -> str:
    text = str(cell)
    return f"'{text}" if FORMULA.match(text) else text


def as_json(report: dict[str, Any]) -> str:
    return json.dumps(_plain(report), allow_nan=False)


def _plain(value: Any) -> Any:
    """JSON has no arrays of NumPy's, and no NaN or infinity: those become null."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int | None) else str(value)
