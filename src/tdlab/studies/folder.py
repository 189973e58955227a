"""A folder in which a sweep saves as it goes."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from tdlab.agents.saving import as_saved
from tdlab.envs import storing
from tdlab.envs.bridge import Bridge
from tdlab.envs.game import Game
from tdlab.envs.gym_tables import layers
from tdlab.envs.simulator import Simulator
from tdlab.errors import InputError
from tdlab.files import FilePath, replacing
from tdlab.jit.functions import fingerprint
from tdlab.studies.plan import Plan, Task
from tdlab.studies.work import Piece

VERSION = 1
RESULTS = ["runs.csv", "curves.csv", "runs.parquet", "curves.parquet", "summary.csv", "curves.png"]


class Folder:
    def __init__(self, path: FilePath, plan: Plan) -> None:
        """Claim the folder for this plan, or go on with it if it is this plan's already."""
        self.path, wanted = Path(path).expanduser(), _identity(plan)
        manifest = self.path / "sweep.json"
        try:
            if manifest.exists():
                self._require_same(json.loads(manifest.read_bytes()), wanted)
            elif taken := [name for name in [*RESULTS, "parts"] if (self.path / name).exists()]:
                raise InputError(f"{path} already holds {taken[0]}, which is not from a sweep; choose another folder")
            else:
                self.path.mkdir(parents=True, exist_ok=True)
                with replacing(manifest) as draft:
                    draft.write_text(json.dumps(wanted, indent=1))
            (self.path / "parts").mkdir(exist_ok=True)
        except InputError:
            raise
        except (OSError, ValueError, AttributeError) as error:
            raise InputError(f"cannot use {path} for a sweep: {getattr(error, 'strerror', None) or error}") from None

    def _require_same(self, found: dict[str, Any], wanted: dict[str, Any]) -> None:
        if differing := [name for name in wanted if found.get(name) != wanted[name]]:
            raise InputError(f"{self.path} holds a different sweep (its {differing[0]} differ); choose another folder")

    def read(self, task: Task) -> Piece | None:
        try:
            with (self.path / "parts" / f"{task.name}.npz").open("rb") as file, np.load(file) as archive:
                return dict(archive)
        except Exception:  # missing or damaged: either way it is run again
            return None

    def write(self, task: Task, piece: Piece) -> None:
        with replacing(self.path / "parts" / f"{task.name}.npz") as draft:
            np.savez(draft, allow_pickle=False, **piece)


def _identity(plan: Plan) -> dict[str, Any]:
    """All that decides the results."""
    sources = {id(setting.source): setting.source.env for setting in plan.settings}
    return {
        "format versions": VERSION,
        "environments": [[env.name, _digest(env)] for env in sources.values()],
        "seeds": [len(plan.seeds), fingerprint(plan.seeds)],
        "budgets": [plan.unit, *sorted({setting.budget for setting in plan.settings})],
        "settings": fingerprint([[s.settings.method, s.labels, _spelled(s.settings)] for s in plan.settings]),
        "options": {"points": plan.points, "exact": plan.exact, "tables": plan.tables},
    }


def _spelled(settings: Any) -> Any:
    words, tables = as_saved(settings)
    return {name: str(value) for name, value in words.items()}, tables, getattr(settings.features, "x", None)


def _digest(env: Any) -> str:
    facts, arrays = storing.store(env)
    code: list[Any] = []
    env = env.rules if isinstance(env, Game) else env
    if isinstance(env, Simulator):
        code = [env.function, env.start, env.legal, list(env.actions), env.limit, env.continuing]
    if isinstance(env, Bridge):
        for layer in layers(env.env):
            own = [
                kind
                for kind in type(layer).__mro__
                if not kind.__module__.startswith(("gymnasium", "typing", "builtins"))
            ]
            code += [type(layer), vars(layer), [[m for m in vars(kind).values() if callable(m)] for kind in own]]
    return fingerprint([facts, arrays, code, getattr(env, "mask_key", None)])
