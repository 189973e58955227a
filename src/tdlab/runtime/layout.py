"""The sizes of a batch of runs, and its memory."""

import math
from typing import Any

import numpy as np

from tdlab.engine import schedules
from tdlab.engine.protocols import Mask, Schedule, Shape
from tdlab.engine.values.rows import WIDEST, Narrow, Wide, stride
from tdlab.engine.values.tables import Masked, Unmasked
from tdlab.envs.base import Environment
from tdlab.jit import Array, fixed
from tdlab.methods import choices
from tdlab.methods.method import Settings
from tdlab.runtime.masks import Masks, barring
from tdlab.runtime.memory import Memory
from tdlab.usercode.callbacks import Callbacks

NEVER = 1 << 62


def power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()


def capacity(env: Environment) -> int:
    """Rows for a table. One that grows is kept at most half full."""
    return power_of_two(2 * env.n_states + 1024) if env.grows else env.n_states


class Layout:
    """What every part is built from."""

    def __init__(self, env: Environment, settings: Settings, seeds: Any, memory: Memory, masks_given: bool) -> None:
        self.env, self.settings, self.seeds, self.masks_given = env, settings, seeds, masks_given
        self.runs, self.states, self.actions = len(seeds), capacity(env), env.n_actions
        self.memory, self.claim, self.callbacks = memory, memory.claim, Callbacks()
        few = self.actions <= WIDEST
        self.shape: Shape = (
            Narrow(fixed(power_of_two(self.actions))) if few else Wide(fixed(WIDEST), math.ceil(self.actions / WIDEST))
        )
        self.columns = 1 if settings.predicts else stride(self.shape)
        self.mask: Mask = Unmasked()
        self.masks: Masks | None = None
        if not env.continuous:
            self._claim_masks()

    def use_slots(self, slots: int) -> None:
        """Continuous states take turns in a ring of slots. One more slot is for a state that is only looked at."""
        self.states = slots + 1
        self._claim_masks()

    def _claim_masks(self) -> None:
        if self.masks_given or self.env.masked:
            fill = self.padded(0.0 if self.env.mask is None else barring(self.env.mask))
            self.masks = Masks(self.claim("barred", (self.states, stride(self.shape)), fill=fill), self.actions)
            self.mask = Masked(self.masks.barred)

    def padded(self, values: Any) -> Array:
        """[..., action] -> [..., padded action]"""
        row = np.full((*np.shape(values)[:-1], stride(self.shape)), -np.inf)
        row[..., : self.actions] = values
        return row

    def schedule(self, name: str, schedule: Any, places: tuple[int, ...], scale: float = 1.0) -> Schedule:
        """`places` is the shape of its visit counts, if it keeps any."""
        if not isinstance(schedule, choices.Spelled):
            return schedules.Constant((schedule or 0.0) * scale)
        ends = schedule.start * scale, schedule.end * scale  # type: ignore[attr-defined]
        if isinstance(schedule, choices.VisitDecay):
            visits = self.claim(f"{name}_visits", places)
            curve = schedules.Same() if schedule.power == 1 else schedules.Power(float(schedule.power))
            return schedules.Counted(visits, *ends, self.schedule(name, schedule.scale, places), curve)
        if isinstance(schedule, choices.LinearDecay):
            rate = 1 / (schedule.steps or schedule.episodes or 1)
            return schedules.Timed(*ends, schedules.Ramp(rate), not schedule.steps)
        if isinstance(schedule, choices.CyclicDecay):
            last = np.array(choices.ROUND_NUMBERS, float)
            firsts = last.searchsorted(2.0 ** np.arange(63), "right")
            return schedules.Timed(*ends, schedules.Cyclic(last, 1 / np.diff(last, prepend=0), firsts), False)
        assert isinstance(schedule, choices.ExponentialDecay)
        powers = float(schedule.factor or 1) ** np.outer(schedules.DIGIT ** np.arange(3.0), range(schedules.DIGIT))
        return schedules.Timed(*ends, schedules.Geometric(powers), schedule.per == "episode")
