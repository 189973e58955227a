"""Opening a saved agent, of this format or an earlier one."""

import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tdlab.agents.agent import Agent
from tdlab.agents.builtin import BY_NAME
from tdlab.agents.earlier import from_version_1
from tdlab.agents.lookup import method_class
from tdlab.agents.saving import FORMAT, SPARSE, VERSION, feature_function
from tdlab.envs import probes, storing
from tdlab.envs.make import make
from tdlab.errors import InputError, flag
from tdlab.io.files import FilePath
from tdlab.methods.features import Linear
from tdlab.methods.fitting import fitted
from tdlab.methods.method import Settings
from tdlab.methods.settling import settle
from tdlab.runtime.batch import Batch
from tdlab.runtime.soundness import require_sound


def load(path: FilePath, env: Any = None, features: Any = None, *, method: Any = None, transfer: bool = False) -> Agent:
    """Open a saved agent, ready to go on exactly where it stopped.

    A file holds no code, so any code of your own that the agent used must be passed again. It is refused if it no
    longer behaves as it did.

    Args:
        path: A file that `Agent.save` wrote.
        env: The environment, if it is your own code or you are moving the agent to another.
        features: The function that gives the features, if there is one.
        method: The `td.target` or `td.rule`, if the method is your own.
        transfer: Accept a changed environment or function, and go on from a new episode.

    Example:
        >>> td.QLearning("cliff", alpha=0.5, epsilon=0.1, seed=0).learn(episodes=100).save("cliff.npz")
        >>> td.load("cliff.npz").learn(episodes=100).episodes
        200
    """
    env, transfer = None if env is None else make(env), flag("transfer", transfer)
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes()) if "header" in archive else {}
            if header.get("format") != FORMAT:
                raise InputError("it is not a saved tdlab agent")
            if header["version"] > VERSION:
                raise InputError(f"it has format version {header['version']}, which needs a newer tdlab")
            return _rebuild(header, dict(archive), env, features, method, transfer)
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot load {path}: {error.strerror or error}") from None
    except Exception as error:  # a damaged file can raise almost any exception
        raise InputError(f"cannot load {path}: it is damaged, cut short or not a saved tdlab agent") from error


def _rebuild(
    header: dict[str, Any], arrays: dict[str, Any], env: Any, features: Any, method: Any, transfer: bool
) -> Agent:
    memory, tables, model, probe = (
        {name.partition(".")[2]: array for name, array in arrays.items() if name.startswith(f"{group}.")}
        for group in ("memory", "settings", "environment", "probe")
    )
    kind = _method(header, method, transfer)
    env = storing.restore(header["environment"], model, env, transfer)
    if header["version"] == 1:
        from_version_1(header["settings"], memory, env)
    keywords = header["settings"] | tables
    if isinstance(facts := keywords.get("features"), dict):
        keywords["features"] = _linear(facts, keywords, features)
        if facts["shape"] and features is not None:
            saved = keywords["features"]
            keywords["features"] = fitted(replace(saved, x=getattr(features, "x", features)), env)
            if not transfer and keywords["features"] != saved:
                raise InputError(f"these features are not those that it learned with; {storing.TRANSFER}")
    settings = settle(kind.declaration, env, keywords, saved=True)
    # `settle` rescales a policy to sum to 1, which can change its last digits, so the saved numbers are put back.
    exact = {name: tables[name] for name in ("policy", "behavior") if _is_same(tables.get(name), settings, name)}
    settings = settings.replace(**exact)
    if "own_method" in header and not transfer:  # first, as an edited rule may have other tables
        found = settings.method.probe(Batch(env, settings, [0], rows=1))
        if not np.allclose(header["own_method"], found, 1e-9, 0, True):
            raise InputError(f"{kind.method} does not update as it did when this was saved; {storing.TRANSFER}")
    rows, per_row = memory["history"].shape[1], header["episodes_per_row"]
    curve = [[int(s), int(e), float(rms), float(v), float(gap)] for s, e, rms, v, gap in header["curve"]]
    batch = Batch(
        env,
        settings,
        [header["seed"]],
        rows=rows,
        per_row=per_row,
        masks_given=bool(header["masks_given"]),
        earlier=dict(memory),
        notes=header["notes"] | {"curve": curve},
    )
    if header["version"] == 1:  # its milestones were of another kind, so they begin again
        memory |= {name: array for name, array in batch.memory.items() if name.startswith("earlier_")}
    require_sound(batch, memory)
    agent = kind.from_batch(batch)
    if transfer:
        batch.notes["by_hand"] = True  # so that the episode under way is cut off
    elif probe:
        _require_same_code(agent, probe)
    return agent


def _method(header: dict[str, Any], given: Any, transfer: bool) -> type[Agent]:
    name, is_own = header["method"], "own_method" in header
    if given is None and is_own:
        raise InputError(f"its method {name} is your own code, which no file holds; pass it as method= (--method)")
    kind = BY_NAME[name] if given is None else method_class(given)
    if kind.method != name and not (transfer and is_own):
        raise InputError(f"it learned by {name}, not by {kind.method}")
    return kind


def _require_same_code(agent: Agent, probe: dict[str, Any]) -> None:
    name, env = agent.env.name, probes.spare(agent.env) or agent.env
    if not len(probe["steps"]):
        why = "it could not be copied, or gave different steps from one seed"
        logging.getLogger("tdlab").warning("Nothing shows whether %s has changed since it was saved: %s.", name, why)
    elif what := probes.difference(probe["steps"], env, feature_function(agent.settings), probe["guide"]):
        raise InputError(f"the {what} of {name} are not those that it learned on; {storing.TRANSFER}")


def _linear(facts: dict[str, Any], keywords: dict[str, Any], given: Any) -> Linear:
    from scipy.sparse import csr_array

    if facts["shape"] is None and given is None:
        raise InputError("its features are your own function, which no file holds; pass them to load as features=")
    if facts["shape"] is None:
        return Linear(getattr(given, "x", given), facts["weights"], facts["scale"])
    matrix = csr_array(tuple(keywords.pop(f"features.{name}") for name in SPARSE), shape=facts["shape"])
    matrix.check_format()
    return Linear(matrix, facts["weights"], facts["scale"])


def _is_same(table: Any, settings: Settings, name: str) -> bool:
    """Whether a saved table differs from that setting only by rounding."""
    checked = getattr(settings, name)
    return table is not None and np.shape(checked) == table.shape and np.allclose(checked, table, 0, 1e-12)
