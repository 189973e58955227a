"""Whether a file is a map, a model or neither."""

import os
import re
from pathlib import Path
from typing import Any

from tdlab.envs.grid import GridWorld
from tdlab.envs.maps import SETTING
from tdlab.errors import InputError
from tdlab.io.files import FilePath, is_parquet, read_text
from tdlab.io.header import LINES_SEARCHED, cells_of, find_start, role_of

COLUMN_SETTINGS = ("state", "action", "next_state", "probability", "reward", "terminated")


def is_a_table(path: FilePath, settings: dict[str, Any]) -> bool:
    """Rather than a map, whose cells may be the letters S, A and R."""
    path = Path(os.path.expanduser(path))  # noqa: PTH111  (Path's own method raises on odd names)
    if settings.keys() & {"state", "next_state", "probability"} or is_parquet(path):
        return True
    start = find_start(read_text(path))
    names = [cell for cell in cells_of(start.text) if role_of(cell)] if start else []
    return len(names) > 1 and any(len(name) > 1 for name in names)


def read_grid(path: FilePath, settings: dict[str, Any]) -> GridWorld:
    try:
        return GridWorld(path, **settings)
    except InputError:
        lines = [line.strip() for line in read_text(Path(path).expanduser()).split("\n", LINES_SEARCHED)[:-1]]
        rows = [cells_of(line) for line in lines if line and not SETTING.fullmatch(line)]
        worded = [cells for cells in rows if len(cells) > 1 and any(re.search("[a-z]{3}", cell) for cell in cells)]
        if worded and (2 * len(worded) > len(rows) or len(worded[0]) == len(rows[-1]) > 2):
            raise not_a_model(path, "it has words where a map has letters or numbers") from None
        raise


def not_a_model(path: FilePath, why: str) -> InputError:
    return InputError(
        f"{path} is neither a map nor a model: {why}. A model has a row for each outcome, under the header "
        "state,action,next_state,probability,reward; settings such as state=NAME name other columns"
    )
