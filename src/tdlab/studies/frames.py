"""A sweep's pieces as tidy tables, and those as files."""

from pathlib import Path

import numpy as np
import pandas as pd

from tdlab.io.files import write_table
from tdlab.jit import Array
from tdlab.scoring.sampled import half_width
from tdlab.studies.plan import Plan
from tdlab.studies.work import Piece


def runs(settings: pd.DataFrame, pieces: dict[int, list[Piece]], seeds: Array) -> pd.DataFrame:
    blocks = {
        setting: {"seed": seeds}
        | {name[5:]: np.concatenate([piece[name] for piece in own]) for name in own[0] if name.startswith("runs.")}
        for setting, own in pieces.items()
    }
    table = _labelled(settings, blocks)
    return table[[*table.columns.drop(["diverged", "stuck"]), "diverged", "stuck"]]


def curves(settings: pd.DataFrame, pieces: dict[int, list[Piece]], plan: Plan) -> pd.DataFrame:
    blocks = {}
    for setting, own in pieces.items():
        block = blocks[setting] = {plan.unit[:-1]: plan.marks(setting)}
        for name in (name[7:] for name in own[0] if name.startswith("curves.")):
            counts, means, spreads = np.stack([piece[f"curves.{name}"] for piece in own], axis=1)
            total = counts.sum(axis=0)
            mean = np.where(total, (counts * means).sum(axis=0) / np.maximum(total, 1), np.nan)
            half = half_width((spreads + counts * (means - mean) ** 2).sum(axis=0), total)
            block |= {"runs": total.astype(int)} if name == "return" else {}
            block |= {name: mean, f"{name}_low": mean - half, f"{name}_high": mean + half}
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
