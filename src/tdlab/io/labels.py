"""From the text of cells to the labels that they mean."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdlab.io.files import FORMULA

_CONTROL = re.compile(r"[\x00-\x08\n-\x1f]")
_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}", re.ASCII)
_DIGITS = re.compile(r"-?\d{1,18}", re.ASCII)
_AS_FLOAT = re.compile(r"(-?\d+)[.,]0+")


def unguarded(cell: str) -> str:
    """A cell with its accents composed, and without padding or the ' that keeps a spreadsheet from running it."""
    cell = unicodedata.normalize("NFC", cell.strip())
    return cell[1:].strip() if cell.startswith("'") and FORMULA.match(cell, 1) else cell


def as_labels(cells: Sequence[str]) -> list[Any]:
    """Ints if all are whole numbers, else text. 007 and 7 differ, but 3 and the 3.0 that pandas writes agree."""
    texts = list(map(unguarded, cells))
    if all(map(_INTEGER.fullmatch, texts)):
        return list(map(int, texts))
    whole = [match[1] if (match := _AS_FLOAT.fullmatch(text)) else text for text in texts]
    if all(map(_INTEGER.fullmatch, whole)):
        return list(map(int, whole))
    written = set(texts)
    return [short if short in written else text for short, text in zip(whole, texts, strict=True)]


def in_order(labels: Sequence[Any]) -> list[Any]:
    """Each label once: by size if all are whole numbers, else as they come."""
    distinct = list(dict.fromkeys(labels))
    numeric = all(type(label) is int or _DIGITS.fullmatch(label) for label in distinct)
    return sorted(distinct, key=int) if numeric else distinct


def loosely(label: str) -> str:
    """What is left without the slips of a pen: case, spacing, a full stop, or wide letters."""
    return re.sub(r"(?<!\d)\s|\s(?!\d)|(?<=[^\W\d])\.$", "", unicodedata.normalize("NFKC", label)).casefold()


def unfit(texts: Sequence[str], empty: bool) -> NDArray[np.bool_]:
    """Which cells cannot be labels."""
    return np.array([bool(_CONTROL.search(text)) or not (empty or text.strip()) for text in texts])


def numbered(texts: Sequence[str], codes: NDArray[Any]) -> tuple[list[Any], NDArray[np.int32]]:
    """Turn indices into the cells' texts into indices into the labels that those mean."""
    meant = as_labels(texts)
    labels = in_order(meant)
    index = {label: i for i, label in enumerate(labels)}
    return labels, renumbered(codes, np.array([index[label] for label in meant], np.int32))


def renumbered(codes: NDArray[Any], numbers: NDArray[Any]) -> NDArray[Any]:
    """numbers[codes], in place. In a large log, fresh memory costs more than the work does."""
    for block in np.array_split(codes.reshape(-1), 1 + codes.size // 100_000):
        block[:] = numbers.take(block)
    return codes


def spelled(row: dict[str, Any], columns: list[str]) -> str:
    """A setting of a sweep, such as "sarsa, alpha 0.5". It leaves out an axis that the method lacks."""
    own = [name for name in columns if row[name] == row[name]]
    return ", ".join(("" if name in ("method", "env") else f"{name} ") + brief(row[name]) for name in own)


def brief(value: Any) -> str:
    return "-" if value != value else f"{value:g}" if isinstance(value, float) else str(value)
