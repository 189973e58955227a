"""Gets the results that a study wants: from its folder where they are saved and still hold, and else by running."""

import itertools
from collections import defaultdict
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from tdlab.errors import InputError
from tdlab.io.pacing import Pace
from tdlab.jit import Array
from tdlab.studies import evidence
from tdlab.studies.dispatch import results
from tdlab.studies.folder import Folder
from tdlab.studies.pieces import Piece, joined
from tdlab.studies.plan import Plan, Task
from tdlab.studies.work import Worker


@dataclass
class Running:
    plan: Plan
    folder: Folder | None
    jobs: int
    cluster: Any
    progress: bool | None

    def run(self, settings: list[int], seeds: Array) -> dict[int, Piece]:
        """The results of each of these settings, on these seeds."""
        plan, folder = self.plan, self.folder
        if folder:
            folder.require_same_code()
        saved, tasks = list(folder.read(settings, seeds)) if folder else [], defaultdict[int, list[Task]](list)
        pieces = {task.name: piece for task, piece in saved}
        for task, _ in saved:
            tasks[task.setting].append(task)
        missing = []
        for setting in settings:
            had = [task.seeds for task in tasks[setting]]
            left = seeds[~np.isin(seeds, np.concatenate(had))] if had else seeds
            new = list(plan.tasks(setting, left, among=len(settings) * len(seeds)))
            missing += new
            tasks[setting] += new

        doubted = [(task, piece) for task, piece in saved if folder and folder.in_doubt(task, piece)]
        by_setting = itertools.groupby(doubted, lambda each: each[0].setting)
        repeats = [repeat for _, alike in by_setting for repeat in evidence.repeats(plan, list(alike))]
        outdated = self._complete(pieces, missing, repeats)
        self._complete(pieces, [task for task, _ in doubted if task.setting in outdated], [])
        if folder:
            folder.commit()
        return {setting: joined([pieces.pop(task.name) for task in tasks[setting]], seeds) for setting in settings}

    def _complete(self, pieces: dict[str, Piece], missing: list[Task], repeats: list[tuple[Task, Piece]]) -> set[int]:
        """Run what is missing, and keep none of it until the repeats agree. Returns the settings to measure anew."""
        awaited, held, outdated = {task.name: old for task, old in repeats}, [], set()
        with closing(self._results([task for task, _ in repeats] + missing)) as finishing:
            for task, piece in finishing:
                if task.name not in awaited:
                    held.append((task, piece))
                elif evidence.agree(old := awaited.pop(task.name), piece):
                    if "runs.start_value" in piece.keys() - old.keys():  # saved before simulators had models
                        outdated.add(task.setting)
                else:
                    if self.plan.runs_users_code(task.setting):
                        raise self._changed(task, piece)
                    outdated.add(task.setting)  # its data are the same, so it is tdlab that has changed
                while held and not awaited:
                    finished, result = held.pop()
                    pieces[finished.name] = result
                    if self.folder:
                        self.folder.write(finished, result)
        return outdated

    def _results(self, tasks: list[Task]) -> Generator[tuple[Task, Piece]]:
        cluster = None if getattr(self.cluster, "status", None) == "closed" else self.cluster
        done, finishing = 0, results(self.plan, tasks, self.jobs, cluster)
        with Pace(0, sum(len(task.seeds) for task in tasks), "runs", self.progress) as pace, closing(finishing):
            for task, piece in finishing:
                yield task, piece
                pace.lap(0, done := done + len(task.seeds))

    def _changed(self, task: Task, piece: Piece) -> InputError:
        """Running it once more tells edited code from code that never gives the same twice."""
        assert self.folder
        path, name = self.folder.path, self.plan.settings[task.setting].source.env.name
        if evidence.agree(piece, Worker(self.plan).do([task])[0]):
            return InputError(
                f"{path} holds a different sweep (its runs on {name} now give other results); choose another folder"
            )
        return InputError(
            f"{name} gives different runs from one seed, so nothing shows that {path} holds this sweep; "
            "draw all chance from rng or self.np_random, choose another folder, "
            "or if nothing has changed pass recheck=False (--no-recheck)"
        )
