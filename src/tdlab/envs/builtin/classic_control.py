"""Gymnasium's classic control tasks, compiled. Each field is named after the attribute that it is read from."""

import math
from typing import NamedTuple

import numpy as np

from tdlab.engine.runs import uniform
from tdlab.engine.worlds.callbacks import RESET
from tdlab.jit import Array, Part, Record, inline, part
from tdlab.jit.foreign import poke

State = tuple[float, float, float, float]


@inline
def _clip(x: float, low: float, high: float) -> float:
    return min(max(x, low), high)


@inline
def _single(x: float) -> float:
    return float(np.float64(np.float32(x)))


@inline
def _ahead(s: State, rate: State, time: float) -> State:
    return s[0] + time * rate[0], s[1] + time * rate[1], s[2] + time * rate[2], s[3] + time * rate[3]


@inline
def _near_rest(run: Record, reach: float) -> State:
    return (
        uniform(run, -reach, reach),
        uniform(run, -reach, reach),
        uniform(run, -reach, reach),
        uniform(run, -reach, reach),
    )


@part
class Physics(NamedTuple):
    """As in Gymnasium, the state keeps double precision and only what is observed is rounded."""

    laws: Part
    hidden: Array  # [run, 4]

    def step(self, run: Record, state: int, action: int, draw: int) -> tuple[int, float, bool]:
        s, i = self.hidden, 4 * run.index
        if action == RESET:
            after, reward, terminated = self.laws.begin_at(run), 0.0, False
        else:
            after, reward, terminated = self.laws.evolve(run, (s[i], s[i + 1], s[i + 2], s[i + 3]), action)
        s[i], s[i + 1], s[i + 2], s[i + 3] = after
        seen = self.laws.seen(after)
        for d in range(len(seen)):
            poke(state + 8 * d, _single(seen[d]))
        return 0, reward, terminated


@part
class MountainCar(NamedTuple):
    min_position: float
    max_position: float
    max_speed: float
    goal_position: float
    goal_velocity: float
    force: float
    gravity: float

    def begin_at(self, run: Record) -> State:
        return uniform(run, -0.6, -0.4), 0.0, 0.0, 0.0

    def evolve(self, run: Record, s: State, action: int) -> tuple[State, float, bool]:
        push = (action - 1) * self.force - math.cos(3 * s[0]) * self.gravity
        speed = _clip(s[1] + push, -self.max_speed, self.max_speed)
        x = _clip(s[0] + speed, self.min_position, self.max_position)
        speed = max(speed, 0.0) if x == self.min_position else speed
        return (x, speed, 0.0, 0.0), -1.0, x >= self.goal_position and speed >= self.goal_velocity

    def seen(self, s: State) -> tuple[float, ...]:
        return s[0], s[1]


@part
class CartPole(NamedTuple):
    """Barto, Sutton and Anderson (1983), without friction."""

    gravity: float
    masspole: float
    total_mass: float
    length: float
    polemass_length: float
    force_mag: float
    tau: float
    theta_threshold_radians: float
    x_threshold: float
    sutton_barto_reward: float
    euler: float  # else the speeds change first

    def begin_at(self, run: Record) -> State:
        return _near_rest(run, 0.05)

    def evolve(self, run: Record, s: State, action: int) -> tuple[State, float, bool]:
        _, speed, angle, spin = s
        sine, cosine = math.sin(angle), math.cos(angle)
        thrust = ((2 * action - 1) * self.force_mag + self.polemass_length * spin**2 * sine) / self.total_mass
        inertia = self.length * (4 / 3 - self.masspole * cosine**2 / self.total_mass)
        turning = (self.gravity * sine - cosine * thrust) / inertia
        pushing = thrust - self.polemass_length * turning * cosine / self.total_mass
        if not self.euler:
            speed, spin = speed + self.tau * pushing, spin + self.tau * turning
        after = _ahead(s, (speed, pushing, spin, turning), self.tau)
        fell = abs(after[0]) > self.x_threshold or abs(after[2]) > self.theta_threshold_radians
        return after, (-1.0 if fell else 0.0) if self.sutton_barto_reward else 1.0, fell

    def seen(self, s: State) -> tuple[float, ...]:
        return s


@part
class Acrobot(NamedTuple):
    """Sutton (1996), with one Runge-Kutta step of the fourth order."""

    dt: float
    link_length_1: float
    link_mass_1: float
    link_mass_2: float
    link_com_pos_1: float
    link_com_pos_2: float
    link_moi: float
    max_vel_1: float
    max_vel_2: float
    torque_noise_max: float
    torques: tuple[float, ...]
    book: float  # the paper leaves out a term that the book has

    def begin_at(self, run: Record) -> State:
        s = _near_rest(run, 0.1)
        return _single(s[0]), _single(s[1]), _single(s[2]), _single(s[3])

    def evolve(self, run: Record, s: State, action: int) -> tuple[State, float, bool]:
        torque, noise = self.torques[action], self.torque_noise_max
        torque += uniform(run, -noise, noise) if noise > 0 else 0.0
        after = probe = s
        for share, reach in (1 / 6, 0.5), (1 / 3, 0.5), (1 / 3, 1.0), (1 / 6, 0.0):
            rate = self.rates(probe, torque)
            after, probe = _ahead(after, rate, share * self.dt), _ahead(s, rate, reach * self.dt)
        upper, lower = (after[0] + math.pi) % math.tau - math.pi, (after[1] + math.pi) % math.tau - math.pi
        speeds = _clip(after[2], -self.max_vel_1, self.max_vel_1), _clip(after[3], -self.max_vel_2, self.max_vel_2)
        up = -math.cos(upper) - math.cos(upper + lower) > 1
        return (upper, lower, speeds[0], speeds[1]), 0.0 if up else -1.0, up

    def rates(self, s: State, torque: float) -> State:
        upper, lower, spin_1, spin_2 = s
        m1, m2, l1, c1, c2 = (
            self.link_mass_1,
            self.link_mass_2,
            self.link_length_1,
            self.link_com_pos_1,
            self.link_com_pos_2,
        )
        coupling, whirl = m2 * l1 * c2 * math.cos(lower), m2 * l1 * c2 * math.sin(lower)
        inertia_2 = m2 * c2**2 + self.link_moi
        inertia_1 = m1 * c1**2 + m2 * l1**2 + self.link_moi + inertia_2 + 2 * coupling
        shared = inertia_2 + coupling
        pull_2 = 9.8 * m2 * c2 * math.sin(upper + lower)
        pull_1 = 9.8 * (m1 * c1 + m2 * l1) * math.sin(upper) + pull_2 - whirl * spin_2 * (spin_2 + 2 * spin_1)
        drive = torque + shared / inertia_1 * pull_1 - pull_2 - self.book * whirl * spin_1**2
        turning_2 = drive / (inertia_2 - shared**2 / inertia_1)
        return spin_1, spin_2, -(shared * turning_2 + pull_1) / inertia_1, turning_2

    def seen(self, s: State) -> tuple[float, ...]:
        return math.cos(s[0]), math.sin(s[0]), math.cos(s[1]), math.sin(s[1]), s[2], s[3]
