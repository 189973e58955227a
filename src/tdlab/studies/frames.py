"""A sweep's results as tidy tables, and those as files."""

from pathlib import Path

import numpy as np
import pandas as pd

from tdlab.io.files import write_table
from tdlab.jit import Array
from tdlab.scoring.sampled import half_width
from tdlab.studies.measures import LOWER_IS_BETTER
from tdlab.studies.pieces import Piece, named
from tdlab.studies.plan import Plan


def runs(settings: pd.DataFrame, results: dict[int, Piece]) -> pd.DataFrame:
    table = _labelled(
        settings, {setting: {"seed": own["seeds"]} | named(own, "runs") for setting, own in results.items()}
    )
    return table[[*table.columns.drop(["diverged", "stuck"]), "diverged", "stuck"]]


def curves(settings: pd.DataFrame, results: dict[int, Piece], plan: Plan) -> pd.DataFrame:
    blocks = {}
    for setting, own in results.items():
        block = blocks[setting] = {plan.unit[:-1]: plan.marks(setting)}
        for name, ((count, mean, squares),) in named(own, "curves").items():
            mean, half = np.where(count, mean, np.nan), half_width(squares, count)
            block |= {"runs": count.astype(int)} if name == "return" else {}
            block |= {name: mean, f"{name}_low": mean - half, f"{name}_high": mean + half}
            block |= _robust(name, own[f"each.{name}"]) if plan.run_curves else {}
    return _labelled(settings, blocks)


def _robust(name: str, values: Array) -> dict[str, Array]:
    """Quartiles and the interquartile mean of [run, point]. A failed run counts as the worst."""
    worst = np.inf if name in (*LOWER_IS_BETTER, "length") else -np.inf
    ordered, cut = np.sort(np.where(np.isnan(values), worst, values), axis=0), len(values) // 4
    figures = {"iqm": ordered[cut : len(values) - cut].mean(axis=0)}
    for suffix, share in {"median": 0.5, "q1": 0.25, "q3": 0.75}.items():
        below, part = divmod(share * (len(values) - 1), 1)
        low = ordered[int(below)]
        figures[suffix] = (1 - part) * low + part * ordered[int(below) + 1] if part else low
    return {f"{name}_{suffix}": figure for suffix, figure in figures.items()}


def run_curves(settings: pd.DataFrame, results: dict[int, Piece], plan: Plan) -> pd.DataFrame:
    blocks = {}
    for setting, own in results.items():
        marks, seeds = plan.marks(setting), own["seeds"]
        places = {"seed": seeds.repeat(len(marks)), plan.unit[:-1]: np.tile(marks, len(seeds))}
        blocks[setting] = places | {name: values.ravel() for name, values in named(own, "each").items()}
    return _labelled(settings, blocks)


def _labelled(settings: pd.DataFrame, blocks: dict[int, dict[str, Array]]) -> pd.DataFrame:
    """Each setting's columns, one under another, after its labels. A column that a setting lacks is NaN there."""
    lengths = [len(next(iter(block.values()))) for block in blocks.values()]
    names = dict.fromkeys(name for block in blocks.values() for name in block)
    columns = {
        name: np.concatenate([b.get(name, np.full(n, np.nan)) for b, n in zip(blocks.values(), lengths, strict=True)])
        for name in names
    }
    return settings.iloc[np.repeat(list(blocks), lengths)].reset_index(drop=True).assign(**columns)


def write(folder: Path, **tables: pd.DataFrame) -> None:
    for name, table in tables.items():
        for suffix in "csv", "parquet":
            write_table(table, folder / f"{name}.{suffix}")
