"""A folder in which a sweep saves as it goes, and from which a larger one can go on."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from tdlab.errors import InputError
from tdlab.io.files import FilePath, replacing
from tdlab.jit import Array
from tdlab.methods.choices import Spelled
from tdlab.studies import digests, evidence, format_1
from tdlab.studies.drawing import Drawn
from tdlab.studies.pieces import Piece
from tdlab.studies.plan import Plan, Setting, Task

VERSION = 2
RESULTS = [f"{name}.{suffix}" for name in ("runs", "curves", "run_curves") for suffix in ("csv", "parquet")]
RESULTS += ["summary.csv", "curves.png"]
RECORDS = ["sweep.json", "sweep.toml", "probes.npz", "parts"]
_PART = re.compile(r"(\d+)-\d+-\d+\.npz")
Manifest = dict[str, Any]


class Folder:
    """Each setting has a slot: its place in the manifest's list, which only grows."""

    def __init__(self, path: FilePath, plan: Plan, recheck: bool) -> None:
        """Claim the folder for this plan, or go on with it if the plan covers all that it holds."""
        self.path, self.plan, self.recheck = Path(path).expanduser(), plan, recheck
        self.manifest, self.found = _manifest(plan), None
        keys = self.manifest["settings"]
        try:
            if (self.path / "sweep.json").exists():
                self.found = json.loads((self.path / "sweep.json").read_bytes())
                self.manifest = self._extended(self.found)
            elif taken := [name for name in RESULTS + RECORDS if (self.path / name).exists()]:
                raise InputError(f"{path} already holds {taken[0]}, which is not from a sweep; choose another folder")
            (self.path / "parts").mkdir(parents=True, exist_ok=True)
        except InputError:
            raise
        except (OSError, ValueError, AttributeError, LookupError, TypeError) as error:
            raise InputError(f"cannot use {path} for a sweep: {getattr(error, 'strerror', None) or error}") from None
        slots = {key: slot for slot, key in enumerate(self.manifest["settings"])}
        self.slots = [slots[key] for key in keys]
        # What is drawn for a seed is not probed, as the first seed may change. Saved runs of it are still repeated.
        self.probed = {
            number: str(slot) for number, slot in enumerate(self.slots) if plan.settings[number].given is None
        }
        if not self._parts():
            self.commit(anew=True)

    @staticmethod
    def defaults_at(path: FilePath) -> Any:
        """The format version whose defaults the sweep in a folder has; None if it holds none that can be read."""
        with suppress(OSError, ValueError, AttributeError):
            found = json.loads((Path(path).expanduser() / "sweep.json").read_bytes())
            return found.get("defaults", found.get("format versions"))

    def _extended(self, found: Manifest) -> Manifest:
        wanted = self.manifest
        if found["format versions"] == 1:
            if differing := format_1.differences(found, self.plan):
                raise self._different(f"its {differing[0]} differ")
            return wanted | {"defaults": 1, "seeds of format 1": _as_ranges(self.plan.seeds[: found["seeds"][0]])}
        if found["format versions"] != VERSION:
            raise InputError(f"{self.path} has format version {found['format versions']}, which needs a newer tdlab")
        if found["options"] != wanted["options"]:
            name = next(name for name, value in wanted["options"].items() if found["options"].get(name) != value)
            raise self._different(f"it has {name}={found['options'].get(name)}")
        for name in "environments", "budgets", "settings", "measures":
            if {*found[name]} - {*wanted[name]}:
                raise self._different(f"it has {name} that this one lacks")
        if not np.isin(_from_ranges(found["seeds"]), self.plan.seeds).all():
            raise self._different("it has seeds that this one lacks")
        return found | wanted | {"settings": list(dict.fromkeys(found["settings"] + wanted["settings"]))}

    def _different(self, how: str) -> InputError:
        return InputError(f"{self.path} holds a different sweep ({how}); choose another folder")

    def commit(self, anew: bool = False) -> None:
        """Record the plan. Until its code has been checked, the folder stays as it was."""
        if self.manifest == self.found and not anew:
            return
        earlier = {} if anew else _read(self.path / "probes.npz") or {}
        with replacing(self.path / "sweep.json") as draft:
            draft.write_text(json.dumps(self.manifest, indent=1))
        if probes := evidence.take_probes(self.plan, self.probed) | earlier:
            _write(self.path / "probes.npz", probes)
        self.found = self.manifest

    def require_same_code(self) -> None:
        probes = _read(self.path / "probes.npz") or {}
        if self.recheck and (what := evidence.difference(self.plan, probes, self.probed)):
            raise self._different(f"{what} have changed")

    def _parts(self) -> dict[int, list[Path]]:
        parts = defaultdict(list)
        for path in sorted((self.path / "parts").iterdir()):
            if name := _PART.fullmatch(path.name):
                parts[int(name[1])].append(path)
        return parts

    def read(self, settings: list[int], seeds: Array) -> Iterator[tuple[Task, Piece]]:
        """Saved pieces that hold only these seeds, each seed once."""
        parts, measures = self._parts(), {f"runs.{name}" for name in self.plan.measures}
        for setting in settings:
            left = set(seeds.tolist())
            for path in parts[self.slots[setting]]:
                if (piece := _read(path)) and "seeds" not in piece:
                    piece = format_1.piece(piece, path, _from_ranges(self.manifest.get("seeds of format 1", [])))
                if piece and measures <= piece.keys() and left.issuperset(own := piece["seeds"].tolist()):
                    left.difference_update(own)
                    yield Task(setting, piece["seeds"]), piece

    def write(self, task: Task, piece: Piece) -> None:
        self.commit()
        _write(self.path / "parts" / f"{task._replace(setting=self.slots[task.setting]).name}.npz", piece)

    def discard_results(self) -> None:
        for path in [*self.path.glob("parts/[0-9]*.npz"), *(self.path / name for name in RESULTS)]:
            path.unlink(missing_ok=True)

    def in_doubt(self, task: Task, piece: Piece) -> bool:
        """Whether a saved piece could differ today: it ran users' code, or is of format 1, which measured otherwise."""
        return self.recheck and (self.plan.runs_users_code(task.setting) or "timing" not in piece)


def _read(path: Path) -> Piece | None:
    try:
        with path.open("rb") as file, np.load(file) as archive:
            return dict(archive)
    except Exception:  # missing or damaged: either way it is run again
        return None


def _write(path: Path, arrays: Piece) -> None:
    with replacing(path) as draft:
        np.savez(draft, allow_pickle=False, **arrays)


def _manifest(plan: Plan) -> Manifest:
    """All the plain data that decides the results."""
    worlds = {source: _of_source(source) for source in dict.fromkeys(setting.source for setting in plan.settings)}
    seen, keys = Counter[str](), []
    for setting in plan.settings:
        key = digests.digest([worlds[setting.source], setting.settings.method.name, _keywords(setting), setting.budget])
        keys.append(f"{key[:32]}-{seen[key]}")  # code can differ where no data does
        seen[key] += 1
    return {
        "format versions": VERSION,
        "options": {name: getattr(plan, name) for name in ("unit", "points", "exact", "tables", "run_curves")},
        "environments": list(worlds.values()),
        "budgets": sorted({setting.budget for setting in plan.settings}),
        "measures": list(plan.measures),
        "seeds": _as_ranges(plan.seeds),
        "settings": keys,
    }


def _of_source(source: Any) -> str:
    if source.drawn:
        return digests.digest([str(source.drawn), source.arguments])
    return digests.digest([digests.of_environment(source.env), {} if source.env.model else source.arguments])


def _keywords(setting: Setting) -> Any:
    if setting.given is None:
        return digests.spelled(setting.settings)
    return {name: str(x) if isinstance(x, Drawn | Spelled) else x for name, x in sorted(setting.given.items())}


def _as_ranges(seeds: Array) -> list[list[int]]:
    firsts = np.flatnonzero(np.diff(seeds, prepend=-2) != 1)
    return np.column_stack([seeds[firsts], np.diff(firsts, append=len(seeds))]).tolist()


def _from_ranges(ranges: list[list[int]]) -> Array:
    return np.concatenate([np.zeros(0, np.int64), *(first + np.arange(length) for first, length in ranges)])
