"""Which episodes reached a terminal state, and which merely stop."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from tdlab.errors import InputError, NoFiniteAnswer, count, one_of
from tdlab.logs import batch
from tdlab.logs.columns import option
from tdlab.logs.counting import Tally, share
from tdlab.logs.log import Array, Log, counted, is_unknown

SHUFFLES, MOST_SHUFFLED = 999, 20_000  # steps
ENOUGH = 20  # ends, and as many steps that are none, to show that they are unrelated
MUCH = 0.1  # of the values' size, by which two readings may differ


def settle_ends(log: Log, gamma: float, ends: str | None, limit: int | None) -> None:
    """Fill in `log.terminated` where no column gives it, and note what was assumed."""
    flags = [name for role in ("terminated", "done") for name in log.columns.get(role, [])]
    if ends is not None and flags:
        raise InputError(f"ends has no meaning here: the column {flags[0]!r} says how each episode ends")
    if limit is not None and "truncated" in log.columns:
        raise InputError(f"limit has no meaning here: the column {log.columns['truncated'][0]!r} says what was cut off")
    cut = np.zeros(len(log), bool) if log.truncated is None or flags else log.truncated
    if limit is not None:
        limit = count("limit", limit, 1)
        if (longest := log.lengths.max()) > limit:
            raise InputError(f"limit is {limit:,}, but an episode has {longest:,} steps")
        cut[log.first_steps[log.lengths == limit] + limit - 1] = True
        log.notes.append(f"{counted(cut.sum(), 'episode')} of {limit:,} steps counted as cut off.")
    if ends is not None:
        log.terminated = log.last & (one_of("ends", ends, ["terminal", "cut"]) == "terminal")
    elif not flags:
        log.terminated = _by_evidence(log, gamma, cut, told=limit is not None or "truncated" in log.columns)
    elif limit is None and not {"truncated", "terminated"} & log.columns.keys():
        heap, longest = np.count_nonzero(_at_the_limit(log) & log.terminated), log.lengths.max()
        if heap >= 3 and longest >= 5:
            log.notes.append(
                f"{counted(heap, 'episode')} taken as terminal have the longest length, {longest:,} steps. "
                f"If a time limit cut them off, say {option('limit', int(longest))}."
            )
    log.terminated = log.terminated & ~cut


def _by_evidence(log: Log, gamma: float, cut: Array, told: bool) -> Array:
    """`told` is whether the log or the user has said which episodes were cut."""

    def note(which: Array, verdict: str) -> None:
        log.notes.extend([f"There is no end flag. {counted(which.sum(), 'episode')} {verdict}."] * bool(which.any()))

    unknown, ends = is_unknown(log.next_state), log.last & ~cut
    blank = ends & unknown & ("next_state" in log.columns)
    if len(log.lengths) == 1 and not blank.any():
        log.notes.append(
            f"There is no end flag and the log is one unbroken run, so it was taken to stop, not to end. "
            f"If its last step is terminal, say {option('ends', 'terminal')}."
        )
        return blank
    dead_end = blank.copy()
    if log.state.ndim == 1:
        dead_end |= ~unknown & (np.bincount(log.state, minlength=len(log.state_labels)) == 0)[log.next_state]
    if not _is_in_sequence(log):
        note(dead_end, "counted as terminal, for leading where no step begins")
        return dead_end

    keys, at_limit = list(_keys(log)), _at_the_limit(log) & ends & ~blank

    def are_tied(ends: Array, among: Array) -> tuple[bool, float]:
        chance = _chance_of_ties(log, keys, ends, among)
        is_clean = any((_only_ends(key, log.last) >= ends).all() for key in keys)
        return chance <= (0.05 if is_clean else 0.002), chance

    certain = np.any([blank, dead_end & ~at_limit, *(_always_ends(key, log.last) for key in keys)], axis=0) & ends
    if 0 < ends.sum() < ENOUGH and are_tied(ends, ~cut)[0]:  # too few for each step to show it alone
        certain = ends
    note(certain, "counted as terminal, for ending on a step that always ends one")
    note(at_limit := at_limit & ~certain, "counted as cut off, for stopping at one fixed length")
    doubtful = ends & ~certain & ~at_limit
    doubtful[-1] &= log.last.sum() - doubtful.sum() < 3  # a file has to stop somewhere
    if told or not doubtful.any():
        note(doubtful, "counted as terminal, as nothing says that they were cut off")
        return certain | doubtful
    tied, chance = are_tied(doubtful, ~log.last | doubtful)
    if tied:
        is_terminal, reason = True, "as those ends go with certain steps"
    elif chance > 0.02 and min(doubtful.sum(), np.count_nonzero(~log.last)) >= ENOUGH:
        is_terminal, reason = (
            False,
            f"as those ends are unrelated to the step. If not, say {option('ends', 'terminal')}",
        )
    else:
        is_terminal, reason = _either_will_do(log, gamma, certain, doubtful), "though the log does not show which"
    note(doubtful, f"counted as {'terminal' if is_terminal else 'cut off'}, {reason}")
    return certain | (doubtful & is_terminal)


def _is_in_sequence(log: Log) -> bool:
    """If rows are just a list of transitions, it means nothing that one does not lead to the next."""
    if log.columns.keys() & {"episode", "step", "time", "truncated"} or "next_state" not in log.columns:
        return True
    moved = (log.next_state != log.state).reshape(len(log), -1).any(axis=1)
    return log.weight is None and bool((moved & ~log.last).sum() > moved.sum() / 2)


def _at_the_limit(log: Log) -> Array:
    """(steps,) the ends of a heap of episodes at the longest length. Unnumbered stretches can join by chance."""
    lengths, at_limit = log.lengths, np.zeros(len(log), bool)
    usual = int(np.bincount(lengths).argmax())
    if "episode" not in log.columns and usual > 1 and not (lengths[:-1] % usual).any():
        heap = lengths % usual == 0
    else:
        heap = lengths == lengths.max()
        below = np.count_nonzero((lengths >= lengths.max() - 3) & ~heap) / min(3, max(lengths.max() - 1, 1))
        heap &= lengths.max() > 1 and (heap.all() or (heap.sum() >= 3 and heap.sum() > 3 * below))
    at_limit[(log.first_steps + lengths - 1)[heap]] = heap.sum() > 2 or (heap.all() and len(heap) > 1)
    return at_limit


def _keys(log: Log) -> Iterator[Array]:
    """Ways in which steps can be alike: in their rewards, where they begin, or where they lead."""

    def binned(values: Array) -> Array:
        edges = np.quantile(values[:: 1 + len(values) // MOST_SHUFFLED], np.linspace(0, 1, 33))
        return np.unique(edges).searchsorted(values)

    yield binned(log.reward)
    shows_next = not is_unknown(log.next_state)[log.last].all()
    if log.state.ndim > 1:
        yield from map(
            binned, (np.where(np.isnan(log.next_state), log.state, log.next_state) if shows_next else log.state).T
        )
        return
    yield from [log.state, pd.factorize(log.state * np.int64(len(log.action_labels)) + log.action)[0]]
    if shows_next:
        yield np.where(is_unknown(log.next_state), len(log.state_labels), log.next_state)


def _only_ends(key: Array, last: Array) -> Array:
    """(steps,) those whose like never has a next step."""
    return (np.bincount(key, ~last) == 0)[key]


def _always_ends(key: Array, last: Array) -> Array:
    """The same, where chance would hardly give that."""
    sizes = np.bincount(key)
    return _only_ends(key, last) & (last.mean() ** sizes * np.count_nonzero(sizes) < 0.01)[key]


def _chance_of_ties(log: Log, keys: list[Array], ends: Array, among: Array) -> float:
    """The chance that ends would share a key as often as they do, if they had nothing to do with it.

    In a large log, ends are shuffled only among steps at the same point of their episodes, as states drift with time.
    """
    steps = np.flatnonzero(among)[:MOST_SHUFFLED]
    age = (np.arange(len(log)) - log.first_steps.repeat(log.lengths))[steps] * (ends.sum() >= ENOUGH)
    steps, age = steps[age.argsort(kind="stable")], np.sort(age)
    ages, firsts, sizes = np.unique(age, return_index=True, return_counts=True)
    ended, rng = np.bincount(ages.searchsorted(age[ends[steps]]), minlength=len(ages)), np.random.default_rng(0)
    keys = [np.unique(key[steps], return_inverse=True)[1] for key in keys]
    others = [np.bincount(key) - 1.0 for key in keys]

    def ties(chosen: Array) -> list[float]:
        alike = [np.bincount(key[chosen], minlength=len(n)) for key, n in zip(keys, others, strict=True)]
        return [share(each * (each - 1.0), n).sum() for each, n in zip(alike, others, strict=True)]

    wanted = np.arange(len(steps)) - firsts.repeat(sizes) < ended.repeat(sizes)
    found = np.array(
        [ties(ends[steps]), *(ties((age + rng.random(len(age))).argsort()[wanted]) for _ in range(SHUFFLES))]
    )
    surprise = share(found - found.mean(axis=0), found.std(axis=0)).max(axis=1)
    return float(np.mean(surprise >= surprise[0] - 1e-9))


def _either_will_do(log: Log, gamma: float, certain: Array, doubtful: Array) -> bool:
    """Whether to take the doubtful ends as terminal. It is refused if that matters much."""
    shows_next = not is_unknown(log.next_state)[doubtful].all()
    if log.state.ndim > 1:
        if (log.last.all() and not shows_next) or gamma ** log.lengths.mean() < MUCH:
            return True
        raise _undecided(doubtful, "")
    readings: dict[bool, Array] = {}
    for is_terminal in True, False:
        counts = Tally(replace(log, terminated=certain | (doubtful & is_terminal)), gamma).counts
        try:
            v = batch.batch_q(counts).v[counts.visits > 0]
        except NoFiniteAnswer:
            continue
        readings |= {is_terminal: v} if np.isfinite(v).all() else {}
    if len(readings) < 2:
        return next(iter(readings), True)
    apart = abs(readings[True] - readings[False])
    if apart.mean() > MUCH * max(abs(v).mean() for v in readings.values()):
        state = apart.argmax()
        raise _undecided(
            doubtful, f", as one value is then {readings[True][state]:.4g} or {readings[False][state]:.4g}"
        )
    return not shows_next


def _undecided(doubtful: Array, example: str) -> InputError:
    return InputError(
        f"the log has no end flag, and does not show whether {counted(doubtful.sum(), 'episode')} ended or just stop. "
        f"That matters{example}; say {option('ends', 'terminal')} or {option('ends', 'cut')}"
    )
