"""Long work in short slices, so that progress shows and Ctrl-C is heard."""

import sys
import time
from typing import Any

SLICE = 0.05  # seconds
PATIENCE = 1.0  # seconds before a bar appears


class Pace:
    """Sizes each slice from the last one's time, and shows a progress bar once the work proves long."""

    def __init__(self, start: int, goal: int, unit: str, progress: bool | None = None) -> None:
        self.start, self.total, self.unit, self.steps = start, goal - start, unit, 64
        self.shown = ("ipykernel" in sys.modules or sys.stderr.isatty()) if progress is None else progress
        self.patience = 0.0 if progress else PATIENCE
        self.began = self.last = time.perf_counter()
        self.bar: Any = None

    def __enter__(self) -> "Pace":
        return self

    def __exit__(self, *error: object) -> None:
        if self.bar is not None:
            self.bar.close()

    def lap(self, steps: int, done: int) -> None:
        """A slice of `steps` has brought the work to `done` units."""
        now, done = time.perf_counter(), done - self.start
        self.steps = max(1, min(int(steps * SLICE / max(now - self.last, 1e-6)), 32 * self.steps))
        self.last = now
        if self.bar is not None:
            self.bar.total = self.total
            self.bar.update(done - self.bar.n)
        elif self.shown and now - self.began >= self.patience:
            from tqdm.auto import tqdm

            self.bar = tqdm(total=self.total, initial=done, unit=f" {self.unit}", unit_scale=True, leave=False)
