"""Saving agents. The formats page of the manual describes the file."""

import json
import zipfile
from typing import Any

import numpy as np

from tdlab.envs import probes, storing
from tdlab.io.files import FilePath, replacing
from tdlab.methods.features import Linear
from tdlab.methods.method import Settings
from tdlab.runtime.batch import Batch

FORMAT, VERSION = "tdlab agent", 2
SPARSE = ("data", "indices", "indptr")


def save(batch: Batch, path: FilePath) -> None:
    batch.cover()
    facts, model = storing.store(batch.env)
    words, tables = as_saved(batch.settings)
    header = {
        "format": FORMAT,
        "version": VERSION,
        "method": batch.settings.method.name,
        "seed": int(batch.seeds[0]),
        "settings": words,
        "environment": facts,
        "episodes_per_row": batch.episodes.per_row,
        "masks_given": batch.parts.masks_given,
        "curve": batch.notes.get("curve", []),
        "notes": {name: note for name, note in batch.notes.items() if name != "curve"},
    }
    if (updates := batch.settings.method.probe(batch)) is not None:
        header["own_method"] = updates
    text = json.dumps(header, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value))
    arrays = {"header": np.frombuffer(text.encode(), np.uint8)}
    groups = {"memory": batch.memory, "settings": tables, "environment": model, "probe": _probe(batch)}
    for group, members in groups.items():
        arrays |= {f"{group}.{name}": array for name, array in members.items()}
    # This is numpy.savez_compressed with lighter compression, so that large tables save quickly.
    with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _probe(batch: Batch) -> dict[str, Any]:
    """Record some steps of the user's environment. `load` repeats them, to see whether its code has changed."""
    if not probes.is_code(batch.env):
        return {}
    memory, guide = batch.memory, np.zeros((0, 2), np.int64)
    if "visited" in memory:
        states = np.random.default_rng(0).permutation(np.flatnonzero(memory["visited"][0]))[: probes.MOST_STEPS]
        has_q = not (batch.settings.features or batch.settings.predicts)
        actions = batch.values(0, states).argmax(axis=1) if has_q else np.full(len(states), -1)
        guide = np.column_stack([states, actions])
    env = probes.spare(batch.env)
    steps = np.zeros(0) if env is None else probes.take(env, feature_function(batch.settings), guide)
    return {"guide": guide, "steps": steps}


def feature_function(settings: Settings) -> Any:
    return x if callable(x := getattr(settings.features, "x", None)) else None


def as_saved(settings: Settings) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split the keywords into those that JSON can hold and those that are arrays."""
    keywords = settings.keywords
    if isinstance(features := settings.features, Linear):
        matrix = None if callable(features.x) else features.x
        weights = None if features.weights is None else np.asarray(features.weights).tolist()
        keywords["features"] = {"scale": features.scale, "weights": weights, "shape": getattr(matrix, "shape", None)}
        keywords |= {f"features.{name}": getattr(matrix, name) for name in SPARSE if matrix is not None}
    tables = {name: value for name, value in keywords.items() if isinstance(value, np.ndarray)}
    return {name: value for name, value in keywords.items() if name not in tables}, tables
