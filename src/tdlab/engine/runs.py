"""What the loop keeps for each run, and each run's own random numbers."""

from typing import Any, NamedTuple

import numpy as np

from tdlab.jit import Array, Record, inline
from tdlab.jit.vectors import as_int64, folded_product

BETWEEN_EPISODES, PLAYING, DIVERGED = range(3)
RUN = np.dtype(
    [
        ("status", "i8"),
        ("index", "i8"),  # its place in the batch
        ("first_row", "i8"),  # where its states begin, in arrays that hold the whole batch
        ("acting_stream", "u8"),
        ("learning_stream", "u8"),
        ("state", "i8"),
        ("action", "i8"),
        ("draw", "i8"),  # for the outcome of that action
        ("promised", "i8"),  # whether the next call of act must return that action
        ("steps", "i8"),
        ("episodes", "i8"),
        ("episode_began", "i8"),  # in steps
        ("episode_return", "f8"),
        ("practising", "i8"),  # rounds of practice left before the next episode
        ("deadline", "i8"),  # the step at which this episode is cut off
        ("last_episode", "i8"),  # the run pauses when it has played this many
        ("average_reward", "f8"),
        ("newest_slot", "i8"),  # of its observations, where states are continuous
        ("ceiling", "f8"),  # an error above this means that it has diverged
    ]
)
SPAN = 1 << 32  # a draw is uniform on 0 .. SPAN - 1
_STRIDE, _MIX = 0x2D358DCCAA6C78A5, 0x8BB84B93962EACC9


class Step(NamedTuple):
    state: int
    action: int
    reward: float
    next_state: int
    next_action: int  # meaningful only where the target looks ahead
    terminated: bool


STEP_FIELDS = list(zip(Step._fields, ["i8", "i8", "f8", "i8", "i8", "?"], strict=True))


@inline
def write_step(record: Record, step: Step) -> None:
    record.state, record.action, record.reward, record.next_state, record.next_action, record.terminated = step


@inline
def read_step(record: Record) -> Step:
    return Step(record.state, record.action, record.reward, record.next_state, record.next_action, record.terminated)


def streams_of(seeds: Any) -> Array:
    """[stream, run]: SplitMix64's first two outputs, which send neighbouring seeds far apart."""
    z = np.array(seeds, np.uint64) + np.array([[1], [2]], np.uint64) * 0x9E3779B97F4A7C15
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9
    z = (z ^ z >> 27) * 0x94D049BB133111EB
    return z ^ z >> 31


@inline
def _wyrand(counter: int) -> int:
    """Wang Yi's generator. It is counter-based, so a run's numbers depend on its seed alone."""
    return folded_product(counter, counter ^ _MIX)


@inline
def _two_draws(word: int) -> tuple[int, int]:
    bits = as_int64(word)
    return bits >> 32 & SPAN - 1, bits & SPAN - 1


@inline
def random_word(run: Record) -> int:
    run.acting_stream += _STRIDE
    return _wyrand(run.acting_stream)


@inline
def acting_draws(run: Record) -> tuple[int, int]:
    return _two_draws(random_word(run))


@inline
def learning_word(run: Record) -> int:
    """From a second stream, so that the same transitions give the same table whoever chose them."""
    run.learning_stream += _STRIDE
    return _wyrand(run.learning_stream)


@inline
def learning_draws(run: Record) -> tuple[int, int]:
    return _two_draws(learning_word(run))


@inline
def seed_generator(words: Array, seed: tuple[int, int, int]) -> None:
    """Set the state of NumPy's SFC64, which users' functions draw from."""
    words[0], words[1], words[2] = seed
    words[3] = words[4] = 0  # its counter, and its spare half word


@inline
def uniform(run: Record, low: float, high: float) -> float:
    return low + (high - low) * (acting_draws(run)[0] / SPAN)


@inline
def below(draw: int, n: int) -> int:
    """Uniform on 0 .. n - 1."""
    return draw * n >> 32


@inline
def scrambled(draw: int) -> int:
    """A draw that is uniform however `draw` compares with a threshold: multiples of the golden ratio spread evenly."""
    return draw * 0x9E3779B9 & SPAN - 1
