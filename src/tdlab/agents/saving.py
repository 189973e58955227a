"""Saving and loading agents. The formats page of the manual describes the file."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tdlab.agents.agent import Agent
from tdlab.agents.batch import Batch
from tdlab.agents.features import Linear
from tdlab.agents.methods import BY_NAME
from tdlab.agents.settings import Settings, settle
from tdlab.agents.soundness import require_sound
from tdlab.envs import storing
from tdlab.envs.make import make
from tdlab.errors import InputError
from tdlab.files import FilePath, replacing

FORMAT, VERSION = "tdlab agent", 1
_SPARSE = ("data", "indices", "indptr")


def save(agent: Agent, path: FilePath) -> None:
    agent._covering()
    facts, model = storing.store(agent.env)
    words, tables = as_saved(agent.settings)
    header = {
        "format": FORMAT,
        "version": VERSION,
        "method": agent.method,
        "seed": agent.seed,
        "settings": words,
        "environment": facts,
        "episodes_per_row": agent._batch.episodes.per_row,
        "masks_given": agent._batch.masks_given,
        "curve": agent._curve,
        "notes": agent._batch.notes,
    }
    text = json.dumps(header, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value))
    arrays = {"header": np.frombuffer(text.encode(), np.uint8)}
    for group, members in ("memory", agent._batch.memory), ("settings", tables), ("environment", model):
        arrays |= {f"{group}.{name}": array for name, array in members.items()}
    # numpy.savez_compressed, at a level of compression that keeps large tables quick.
    with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: FilePath, env: Any = None, features: Any = None) -> Agent:
    """Open a saved agent, ready to go on exactly where it stopped. Give `env` or `features` that are your own code."""
    env = None if env is None else make(env)
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes()) if "header" in archive else {}
            if header.get("format") != FORMAT:
                raise InputError("it is not a saved tdlab agent")
            if header["version"] > VERSION:
                raise InputError(f"it has format version {header['version']}, which needs a newer tdlab")
            return _rebuild(header, dict(archive), env, features)
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot load {path}: {error.strerror or error}") from None
    except Exception as error:  # damage shows in many ways
        raise InputError(f"cannot load {path}: it is damaged, cut short or not a saved tdlab agent") from error


def _rebuild(header: dict[str, Any], arrays: dict[str, Any], env: Any, features: Any) -> Agent:
    memory, tables, model = (
        {name.partition(".")[2]: array for name, array in arrays.items() if name.startswith(f"{group}.")}
        for group in ("memory", "settings", "environment")
    )
    facts = header["environment"]
    env = storing.restore(facts, model, env)
    keywords = header["settings"] | tables
    if isinstance(facts := keywords.get("features"), dict):
        keywords["features"] = _linear(facts, keywords, features)
    settings = settle(header["method"], env, keywords)
    # Checking a policy rescales it, which could move its last digits a second time.
    exact = {name: tables[name] for name in ("policy", "behavior") if _is_same(tables.get(name), settings, name)}
    rows, per_row = memory["history"].shape[1], header["episodes_per_row"]
    batch = Batch(
        env,
        replace(settings, **exact),
        [header["seed"]],
        rows=rows,
        per_row=per_row,
        masks_given=bool(header["masks_given"]),
        earlier=dict(memory),
        notes=header["notes"],
    )
    require_sound(batch, memory)
    agent = BY_NAME[settings.method]._around(batch)
    agent._curve = [[int(s), int(e), float(rms), float(v), float(gap)] for s, e, rms, v, gap in header["curve"]]
    return agent


def as_saved(settings: Settings) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords that JSON can hold, and those that are arrays."""
    keywords = as_keywords(settings)
    if isinstance(features := settings.features, Linear):
        matrix = None if callable(features.x) else features.x
        weights = None if features.weights is None else np.asarray(features.weights).tolist()
        keywords["features"] = {"scale": features.scale, "weights": weights, "shape": getattr(matrix, "shape", None)}
        keywords |= {f"features.{name}": getattr(matrix, name) for name in _SPARSE if matrix is not None}
    tables = {name: value for name, value in keywords.items() if isinstance(value, np.ndarray)}
    return {name: value for name, value in keywords.items() if name not in tables}, tables


def _linear(facts: dict[str, Any], keywords: dict[str, Any], given: Any) -> Linear:
    from scipy.sparse import csr_array

    if facts["shape"] is None and given is None:
        raise InputError("its features are your own function, which no file holds; pass them to load as features=")
    if facts["shape"] is None:
        return Linear(getattr(given, "x", given), facts["weights"], facts["scale"])
    matrix = csr_array(tuple(keywords.pop(f"features.{name}") for name in _SPARSE), shape=facts["shape"])
    matrix.check_format()
    return Linear(matrix, facts["weights"], facts["scale"])


def _is_same(table: Any, settings: Settings, name: str) -> bool:
    checked = getattr(settings, name)
    return table is not None and np.shape(checked) == table.shape and np.allclose(checked, table, 0, 1e-12)


def as_keywords(settings: Settings) -> dict[str, Any]:
    """Keywords that give these settings whatever the defaults may be."""
    keywords = {name: getattr(settings, name) for name in ("alpha", "q0", "exploration", "n", "lam", "trace", "beta")}
    keywords |= {name: getattr(settings, name) for name in ("double", "planning", "exploring_starts", "practice")}
    keywords |= {"features": settings.features, "solver": settings.solver}
    keywords |= {"alpha": None} if settings.solver == "lstd" else {}
    keywords |= {"average_reward": True} if settings.average_reward else {"gamma": settings.gamma}
    if settings.predicts and np.ndim(settings.q0):
        keywords["q0"] = settings.q0[:, 0]
    if settings.predicts and settings.policy is None:
        keywords["policy"] = settings.behavior
    elif settings.method != "q-learning":
        keywords |= {"policy": settings.policy, "behavior": settings.behavior}
    if settings.method == "monte-carlo":
        keywords["visits"] = "first" if settings.first_visit else "every"
        if settings.correction:
            keywords["sampling"] = "weighted" if settings.weighted else "ordinary"
    elif settings.n or settings.trace:
        keywords["correction"] = settings.correction
    return {name: value for name, value in keywords.items() if value is not None}
