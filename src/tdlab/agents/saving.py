"""Saving and loading agents. The formats page of the manual describes the file."""

import json
import logging
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tdlab.agents.agent import Agent
from tdlab.agents.batch import Batch
from tdlab.agents.features import Linear, fitted
from tdlab.agents.methods import BY_NAME
from tdlab.agents.settings import Settings, settle
from tdlab.agents.soundness import require_sound
from tdlab.envs import probes, storing
from tdlab.envs.make import make
from tdlab.errors import InputError, flag
from tdlab.files import FilePath, replacing

FORMAT, VERSION = "tdlab agent", 1
_SPARSE = ("data", "indices", "indptr")


def save(agent: Agent, path: FilePath, plain: bool) -> None:
    if not flag("plain", plain) and type(agent) is not (base := BY_NAME[agent.method]):
        raise InputError(
            f"no file holds the code of your subclass {type(agent).__name__}; "
            f"save(path, plain=True) keeps what it has learned, to load as a {base.__name__}"
        )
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
    groups = {"memory": agent._batch.memory, "settings": tables, "environment": model, "probe": _probe(agent)}
    for group, members in groups.items():
        arrays |= {f"{group}.{name}": array for name, array in members.items()}
    # numpy.savez_compressed, at a level of compression that keeps large tables quick.
    with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _probe(agent: Agent) -> dict[str, Any]:
    """Steps of the user's code, among the states that the agent knows, for `load` to repeat."""
    if not probes.is_code(agent.env):
        return {}
    memory, guide = agent._batch.memory, np.zeros((0, 2), np.int64)
    if "visited" in memory:
        states = np.random.default_rng(0).permutation(np.flatnonzero(memory["visited"][0]))[: probes.MOST_STEPS]
        has_q = not (agent.settings.features or agent.settings.predicts)
        actions = agent._batch.values(0, states).argmax(axis=1) if has_q else np.full(len(states), -1)
        guide = np.column_stack([states, actions])
    env = probes.spare(agent.env)
    steps = np.zeros(0) if env is None else probes.take(env, _function(agent.settings), guide)
    return {"guide": guide, "steps": steps}


def _function(settings: Settings) -> Any:
    return x if callable(x := getattr(settings.features, "x", None)) else None


def _require_same_code(agent: Agent, probe: dict[str, Any]) -> None:
    name, env = agent.env.name, probes.spare(agent.env) or agent.env
    if not len(probe["steps"]):
        why = "it could not be copied, or gave different steps from one seed"
        logging.getLogger("tdlab").warning("Nothing shows whether %s has changed since it was saved: %s.", name, why)
    elif what := probes.difference(probe["steps"], env, _function(agent.settings), probe["guide"]):
        raise InputError(f"the {what} of {name} are not those that it learned on; {storing.TRANSFER}")


def load(path: FilePath, env: Any = None, features: Any = None, *, transfer: bool = False) -> Agent:
    """Open a saved agent, ready to go on exactly where it stopped.

    Args:
        env: The environment, where that is your own code. It must behave as it did.
        features: The function that gives the features, where there is one.
        transfer: Accept a changed environment or function, and go on there from a new episode.
    """
    env, transfer = None if env is None else make(env), flag("transfer", transfer)
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes()) if "header" in archive else {}
            if header.get("format") != FORMAT:
                raise InputError("it is not a saved tdlab agent")
            if header["version"] > VERSION:
                raise InputError(f"it has format version {header['version']}, which needs a newer tdlab")
            return _rebuild(header, dict(archive), env, features, transfer)
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot load {path}: {error.strerror or error}") from None
    except Exception as error:  # damage shows in many ways
        raise InputError(f"cannot load {path}: it is damaged, cut short or not a saved tdlab agent") from error


def _rebuild(header: dict[str, Any], arrays: dict[str, Any], env: Any, features: Any, transfer: bool) -> Agent:
    memory, tables, model, probe = (
        {name.partition(".")[2]: array for name, array in arrays.items() if name.startswith(f"{group}.")}
        for group in ("memory", "settings", "environment", "probe")
    )
    facts = header["environment"]
    env = storing.restore(facts, model, env, transfer)
    keywords = header["settings"] | tables
    if isinstance(facts := keywords.get("features"), dict):
        keywords["features"] = _linear(facts, keywords, features)
        if facts["shape"] and features is not None:
            saved = keywords["features"]
            keywords["features"] = fitted(replace(saved, x=getattr(features, "x", features)), env)
            if not transfer and keywords["features"] != saved:
                raise InputError(f"these features are not those that it learned with; {storing.TRANSFER}")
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
    if transfer:
        batch.notes["by_hand"] = True  # so that the episode under way is cut off
    elif probe:
        _require_same_code(agent, probe)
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
