"""A folder in which a sweep saves as it goes."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from tdlab.agents.saving import as_saved
from tdlab.envs import storing
from tdlab.errors import InputError
from tdlab.io.files import FilePath, replacing
from tdlab.studies import evidence
from tdlab.studies.plan import Plan, Task
from tdlab.studies.work import Piece

VERSION = 2
RESULTS = ["runs.csv", "curves.csv", "runs.parquet", "curves.parquet", "summary.csv", "curves.png"]
RECORDS = ["sweep.json", "probes.npz", "parts"]


class Folder:
    def __init__(self, path: FilePath, plan: Plan, recheck: bool) -> None:
        """Claim the folder for this plan, or go on with it if it is this plan's already."""
        self.path, self.plan, self.recheck = Path(path).expanduser(), plan, recheck
        manifest, wanted = self.path / "sweep.json", _identity(plan)
        try:
            if manifest.exists():
                self._require_same(json.loads(manifest.read_bytes()), wanted)
            elif taken := [name for name in RESULTS + RECORDS if (self.path / name).exists()]:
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
        if not any(self.path.glob("parts/[0-9]*.npz")) and (taken_now := evidence.take_probes(plan)):
            _write(self.path / "probes.npz", taken_now)

    @staticmethod
    def version_at(path: FilePath) -> Any:
        """That of the sweep which a folder holds; None if it holds none that can be read."""
        with suppress(OSError, ValueError, AttributeError):
            return json.loads((Path(path).expanduser() / "sweep.json").read_bytes()).get("format versions")

    def _require_same(self, found: dict[str, Any], wanted: dict[str, Any]) -> None:
        if found.get("format versions") == 1:  # whose digests mixed in users' code, wherever there was any
            wanted = wanted | {"format versions": 1}
            if any(setting.source.env.model is None for setting in self.plan.settings):
                del wanted["environments"]
            if any(callable(getattr(setting.settings.features, "x", None)) for setting in self.plan.settings):
                del wanted["settings"]
        if differing := [name for name in wanted if found.get(name) != wanted[name]]:
            raise InputError(f"{self.path} holds a different sweep (its {differing[0]} differ); choose another folder")

    def require_same_code(self) -> None:
        if self.recheck and (what := evidence.difference(self.plan, _read(self.path / "probes.npz") or {})):
            raise InputError(f"{self.path} holds a different sweep ({what} have changed); choose another folder")

    def read(self, task: Task) -> Piece | None:
        return _read(self.path / "parts" / f"{task.name}.npz")

    def write(self, task: Task, piece: Piece) -> None:
        _write(self.path / "parts" / f"{task.name}.npz", piece)

    def discard_results(self) -> None:
        for path in [*self.path.glob("parts/[0-9]*.npz"), *(self.path / name for name in RESULTS)]:
            path.unlink(missing_ok=True)

    def in_doubt(self, task: Task, piece: Piece) -> bool:
        """Whether a saved piece could differ today: it ran users' code, or is of format 1, which measured otherwise."""
        return self.recheck and (self.plan.settings[task.setting].runs_users_code or "timing" not in piece)


def _read(path: Path) -> Piece | None:
    try:
        with path.open("rb") as file, np.load(file) as archive:
            return dict(archive)
    except Exception:  # missing or damaged: either way it is run again
        return None


def _write(path: Path, arrays: Piece) -> None:
    with replacing(path) as draft:
        np.savez(draft, allow_pickle=False, **arrays)


def _identity(plan: Plan) -> dict[str, Any]:
    """All the plain data that decides the results."""
    sources = {id(setting.source): setting.source.env for setting in plan.settings}
    return {
        "format versions": VERSION,
        "environments": [
            [env.name, _digest([*_stored(env), [], getattr(env, "mask_key", None)])] for env in sources.values()
        ],
        "seeds": [len(plan.seeds), _digest(plan.seeds)],
        "budgets": [plan.unit, *sorted({setting.budget for setting in plan.settings})],
        "settings": _digest([[s.settings.method.name, s.labels, _spelled(s.settings)] for s in plan.settings]),
        "options": {"points": plan.points, "exact": plan.exact, "tables": plan.tables},
    }


def _stored(env: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    facts, arrays = storing.store(env)
    return {name: fact for name, fact in facts.items() if name not in ("appeared", "variables", "per_step")}, arrays


def _spelled(settings: Any) -> Any:
    words, tables = as_saved(settings)
    return {name: str(value) for name, value in words.items()}, tables, getattr(settings.features, "x", None)


def _digest(data: Any) -> str:
    """Folders of format 1 hold these digests too, so the way that they are made cannot change."""
    return hashlib.sha256(repr(_plain(data)).encode()).hexdigest()


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, hashlib.sha256(value.tobytes()).digest()
    if isinstance(value, list | tuple | dict):
        return [_plain(item) for item in (value.items() if isinstance(value, dict) else value)]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    return value if isinstance(value, int | float | str | bytes | range | np.generic | None) else type(value).__name__
