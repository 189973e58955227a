"""One tab's grid and learners, which take their steps together."""

import threading
import time
from typing import Any

from tdlab.errors import count
from tdlab.lab.boards import read_grid
from tdlab.lab.choices import Choice
from tdlab.lab.learner import Learner
from tdlab.lab.lessons import checked

LONGEST_WORK = 0.05  # seconds of learning, after which a request takes no further slice
LOOKS_APART = 25  # the error is measured each time the run has grown by one part in this many


class Experiment:
    def __init__(self, map: str, learners: list[Any], seed: Any, choices: dict[str, Choice]) -> None:
        self.grid, seed = read_grid(map), count("seed", seed)
        self.learners = [
            Learner(self.grid, choices[each["method"]], each["settings"], seed) for each in checked(learners, choices)
        ]
        self.steps, self.next_look, self.busy = 0, 1, threading.Lock()

    def opening(self) -> dict[str, Any]:
        """All that does not change as it learns, and the first views."""
        grid: Any = self.grid
        facts = {"actions": grid.action_labels, "moves": grid.layout.moves}
        return facts | {"reachable": grid.reachable, "continuing": grid.continuing} | self.advance(0)

    def advance(self, steps: Any) -> dict[str, Any]:
        """Give each learner so many steps, or as many as there is time for. The last is shown in full."""
        with self.busy:
            end, size, deadline = self.steps + count("steps", steps), 1, time.perf_counter() + LONGEST_WORK
            while self.steps + 1 < end and time.perf_counter() < deadline:
                taken = min(size, end - 1 - self.steps, self.next_look - self.steps)
                for learner in self.learners:
                    learner.learn(taken)
                self.count_steps(taken)
                size += taken
            if self.steps < end:
                self.step()
            return self.report()

    def finish_episode(self) -> dict[str, Any]:
        """Step until either learner's episode ends, if there is time."""
        with self.busy:
            deadline = time.perf_counter() + LONGEST_WORK
            while not (ended := self.step()) and time.perf_counter() < deadline:
                pass
            return self.report() | {"ended": ended}

    def step(self) -> bool:
        """One step of each learner. Returns whether either ended an episode."""
        before = [learner.episodes for learner in self.learners]
        for learner in self.learners:
            learner.step()
        self.count_steps(1)
        return before != [learner.episodes for learner in self.learners]

    def report(self) -> dict[str, Any]:
        return {"steps": self.steps, "views": [learner.view() for learner in self.learners]}

    def count_steps(self, steps: int) -> None:
        """Add to the total, and add a point to the curves if one is due."""
        self.steps += steps
        if self.steps == self.next_look:
            self.next_look += 1 + self.steps // LOOKS_APART
            for learner in self.learners:
                learner.look()
