"""Reading a table of values or a policy from a file."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tdlab.envs.base import Environment
from tdlab.errors import InputError
from tdlab.files import read_text


def read_table(name: str, env: Environment) -> NDArray[Any]:
    """The numbers in a .npy or CSV file, a row per state. For a grid, the file may go by row and column instead."""
    path = Path(name).expanduser()
    table = _read_npy(path) if path.suffix.lower() == ".npy" else _read_csv(path)
    if env.model and env.model.layout and table.shape[:2] == env.model.layout.shape:
        return table.reshape(env.n_states, *table.shape[2:])
    return table.ravel() if table.shape in ((env.n_states, 1), (1, env.n_states)) else table


def _read_npy(path: Path) -> NDArray[Any]:
    try:
        table = np.lib.format.open_memmap(path, "r")  # never unpickles, and checks the shape against the file's size
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except Exception:  # a damaged header fails in many ways
        table = None
    if table is None or table.dtype.kind not in "biuf":
        raise InputError(f"{path} is not a whole .npy file of plain numbers; save a numeric array with numpy.save")
    return np.array(table, float)


def _read_csv(path: Path) -> NDArray[Any]:
    rows: list[list[float]] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        try:
            rows.append([float(cell) for cell in line.split("," if "," in line else None)])
        except ValueError:
            raise InputError(f"{path}, line {number}: expected only numbers, not {line[:60]!r}") from None
        if len(rows[-1]) != len(rows[0]):
            raise InputError(f"{path}, line {number}: expected {len(rows[0])} numbers, not {len(rows[-1])}")
    if not rows:
        raise InputError(f"{path} is empty")
    return np.array(rows)
