"""From a file to a Table.

DuckDB reads a UTF-8 copy in a folder of its own and can reach nothing else, so a user's file name is never taken for
a pattern, an address or SQL.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tdlab.errors import InputError, require_room
from tdlab.io.files import FilePath, read_text, scratch_folder
from tdlab.io.header import Start, find_any_header, find_start, is_spaced, role_of, row_among_titles
from tdlab.io.table import MACROS, Table, literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

CHUNK = 1 << 22  # characters copied at a time

_BLANK_ROW = re.compile(r'\n(?![^\s,;|"\x1a])(?:[ \t\xa0,;|\x1a]|"")*+(?=\n)')


def table_text(path: FilePath) -> str:
    """The file's text, with every line ended by \\n."""
    with suppress(OSError):  # read_text says what is wrong
        require_room(f"reading {path}", 3 * Path(path).stat().st_size)
    text = read_text(path)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


@contextmanager
def open_table(
    path: FilePath, known: Callable[[str], object] = role_of, *, any_header: bool = False
) -> Iterator[Table]:
    """The table in a file. `known` says whether a cell is a name that its header might hold."""
    import duckdb

    text = table_text(path)
    start = find_start(text, known)
    if any_header and not (start and start.is_header):
        start = find_any_header(text) or start
    if start is None:
        raise InputError(f"{path} has no header that names its columns" if text.strip() else f"{path} is empty")
    if start.is_header and (line := row_among_titles(text, start)):
        raise InputError(f"{path}, line {line}: this looks like data, but the header comes later, on line {start.line}")
    with scratch_folder() as folder, confined_database(folder) as database:
        copy, table = Path(folder, "table.csv"), None
        try:
            filled_lines = _write_copy(text, start, copy)
            del text
            table = Table(str(path), database, copy, _delimiter(database, start, folder), start.line, start.is_header)
            table.count_rows(filled_lines)
            if not table.size:
                raise InputError(f"{path} has a header but no rows")
            yield table
        except (duckdb.InvalidInputException, duckdb.IOException, duckdb.OutOfMemoryException) as error:
            if table:
                table.check_widths()
            raise InputError(f"cannot read {path}: {str(error).splitlines()[0]}") from None


def confined_database(folder: str) -> "DuckDBPyConnection":
    import duckdb

    database = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    return database.execute(
        f"SET temp_directory = {literal(Path(folder, 'spill'))}; SET allowed_directories = [{literal(folder)}]; "
        f"SET enable_progress_bar = false; SET enable_external_access = false; SET lock_configuration = true; {MACROS}"
    )


def _write_copy(text: str, start: Start, copy: Path) -> int:
    """Write the table without its titles and with its blank rows emptied, and count the other lines."""
    filled_lines, begin = 0, start.offset + 2 * start.text.startswith("# ")  # numpy.savetxt's header
    try:
        with copy.open("w", encoding="utf-8", newline="") as file:
            while begin < len(text):
                end = text.find("\n", begin + CHUNK) + 1 or len(text)
                chunk = "\n" + text[begin:end].removesuffix("\n") + "\n"
                if is_spaced(start.text):
                    chunk = re.sub(" +", " ", chunk).replace("\n ", "\n").replace(" \n", "\n")
                chunk, blank = _BLANK_ROW.subn("\n", chunk)
                filled_lines += chunk.count("\n") - 1 - blank
                file.write(chunk[1:])
                begin = end
    except OSError as error:
        raise InputError(f"cannot write a working copy in {copy.parent}: {error.strerror}") from None
    return filled_lines


def _delimiter(database: "DuckDBPyConnection", start: Start, folder: str) -> str:
    """The sniffer sees the first line alone, because it would sooner drop rows than accept a malformed one."""
    if is_spaced(start.text):
        return " "
    sample = Path(folder, "first.csv")
    # Between digits, a comma may be the decimal mark.
    line = re.sub(r"(?<=\d),(?=\d)", ".", start.text) if re.search("[;\t]", start.text) else start.text
    sample.write_text(line + "\n", encoding="utf-8")
    options = "all_varchar = true, header = false, comment = '', quote = '\"', escape = '\"', strict_mode = false"
    return database.sql(f"SELECT Delimiter FROM sniff_csv({literal(sample)}, {options})").fetchall()[0][0]
