"""A short cut for large CSV files with nothing odd in them.

pandas reads whole numbers several times faster than any reader yields text. But it takes 007 for 7 and pads a short
row, so its result counts only where a scan of the bytes proves that nothing of the kind happened.
"""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tdlab.errors import InputError
from tdlab.io.frames import Frame

BLOCK = 1 << 17  # bytes scanned at a time, few enough to stay in the cache


class PlainFrame(Frame):
    def labels(self, *columns: int, empty: bool = False) -> tuple[list[Any], NDArray[np.int32]]:
        for cells in (self.columns[column] for column in columns):
            if cells.dtype.kind != "i" and pd.api.types.infer_dtype(cells) != "string":
                raise InputError(f"{self.source}: labels such as 1.10 and 1.1 may have merged")
        return super().labels(*columns, empty=empty)


def read_plain(path: Path, source: str, header_line: int = 1) -> Frame | None:
    """None where the file needs the careful reader. It may be a copy of `source` from its header on."""
    try:
        with path.open("rb") as file:
            header = file.readline(1 << 16).decode("utf-8-sig").rstrip("\r\n")
            separator = max(",;\t", key=header.count)
            names, counts = header.split(separator), _lines_and_separators(file, separator)
        names = [name[1:-1] if re.fullmatch('".*"', name) else name for name in names]
        if counts is None or re.search('["\r]', "".join(names)) or counts[1] != counts[0] * (len(names) - 1):
            return None
        with warnings.catch_warnings(action="ignore"):  # of mixed types, which `labels` refuses
            frame = pd.read_csv(path.resolve(), sep=separator, na_filter=False)
    except OSError, ValueError:  # a long row is among these, so by the count of separators none is short
        return None
    if frame.shape != (counts[0], len(names)) or not frame.index.equals(pd.RangeIndex(counts[0])):
        return None
    return PlainFrame(source, frame.set_axis(names, axis=1), range(header_line + 1, header_line + 1 + counts[0]))


def _lines_and_separators(file: Any, separator: str) -> tuple[int, int] | None:
    """None if a cell needs its quotes, or begins as 007, -07, -0 or +7 do."""
    lines = separators = 0
    width = None
    while block := file.read(BLOCK) + file.readline():
        if b"\0" in block or (b'"' in block and not _quotes_are_idle(block, separator)):
            return None
        block = block.replace(b'"', b"")
        text = np.frombuffer(b"".join([b"\n", block, b"\n" * (4 - block.endswith(b"\n"))]), np.uint8)
        splits, zero = text == ord(separator), text == ord("0")
        odd = zero[1:-2] & (text[2:-1] - np.uint8(ord("0")) < 10)
        if b"+" in block:
            odd |= text[1:-2] == ord("+")
        if b"-" in block:
            odd |= (text[1:-2] == ord("-")) & zero[2:-1] & (text[3:] != ord("."))
        if (odd & (splits[:-3] | (text[:-3] <= ord(" ")))).any():
            return None
        lines += int(np.count_nonzero(text == ord("\n"))) - 4
        separators += int(np.count_nonzero(splits))
        if width is None:  # pandas takes a longer first row to begin with an index
            width = block.partition(b"\n")[0].count(separator.encode())
    return (lines, separators) if width is not None and separators == lines * width else None


def _quotes_are_idle(block: bytes, separator: str) -> bool:
    """Whether each pair encloses one whole cell that would read the same without them, as R writes its text."""
    text = np.frombuffer(b"".join([b"\n", block, b"\n"]), np.uint8)
    quotes, edges = np.flatnonzero(text == ord('"')), (text == ord(separator)) | (text == 10) | (text == 13)
    opening, closing, places = quotes[::2], quotes[1::2], np.flatnonzero(edges)
    return bool(edges[opening - 1].all()) and np.array_equal(places[places.searchsorted(opening)], closing + 1)
