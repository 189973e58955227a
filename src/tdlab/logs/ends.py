"""Which episodes reached a terminal state, and which merely stop."""

import numpy as np

from tdlab.errors import InputError, count, one_of
from tdlab.logs.columns import option
from tdlab.logs.log import Log, counted, is_unknown


def settle_ends(log: Log, ends: str | None, limit: int | None) -> None:
    """Fill in `log.terminated` where no column gives it, and note what was assumed."""
    flags = [name for role in ("terminated", "done") for name in log.columns.get(role, [])]
    if ends is not None and flags:
        raise InputError(f"ends has no meaning here: the column {flags[0]!r} says how each episode ends")
    if limit is not None and "truncated" in log.columns:
        raise InputError(f"limit has no meaning here: the column {log.columns['truncated'][0]!r} says what was cut off")
    if ends is not None:
        log.terminated = log.last & (one_of("ends", ends, ["terminal", "cut"]) == "terminal")
    elif not flags:
        _guess(log)
    if log.truncated is not None and not flags:
        log.terminated &= ~log.truncated

    if limit is not None:
        limit = count("limit", limit, 1)
        if (longest := log.lengths.max()) > limit:
            raise InputError(f"limit is {limit:,}, but an episode has {longest:,} steps")
        cut = log.first_steps[log.lengths == limit] + limit - 1
        log.terminated[cut] = False
        log.notes.append(f"{counted(len(cut), 'episode')} of {limit:,} steps counted as cut off.")
    elif ends is None and "truncated" not in log.columns and "terminated" not in log.columns:
        _suspect_a_limit(log)


def _guess(log: Log) -> None:
    unknown = is_unknown(log.next_state)
    if len(log.lengths) == 1 and not (unknown[-1] and "next_state" in log.columns):
        log.notes.append(
            f"There is no end flag and the log is one unbroken run, so it was taken to stop, not to end. "
            f"If its last step is terminal, say {option('ends', 'terminal')}."
        )
    elif log.state.ndim > 1 or unknown[log.last].all():
        log.terminated = log.last.copy()
        log.notes.append("There is no end flag, so the last step of each episode was taken as terminal.")
    else:
        final = np.bincount(log.state, minlength=len(log.state_labels) + 1) == 0  # the extra entry is UNKNOWN's
        log.terminated = final[log.next_state]
        if log.terminated.any():
            dead_ends = [counted(final[:-1].sum(), "state") + " that no step leaves"] * bool(final[:-1].any())
            kinds = " and ".join(dead_ends + ["an empty next state"] * bool(unknown.any()))
            log.notes.append(f"There is no end flag, so {kinds} counted as terminal.")
        if cut := np.count_nonzero(~log.ended):
            log.notes.append(
                f"With no end flag, {counted(cut, 'episode')} counted as cut off, since other steps go on from where "
                f"they stop. If they are terminal, say {option('ends', 'terminal')}."
            )


def _suspect_a_limit(log: Log) -> None:
    """A time limit shows as a heap of episodes at the longest length."""
    longest = int(log.lengths.max())
    heap = np.count_nonzero(log.ended & (log.lengths == longest))
    if longest >= 5 and heap >= 3 and heap > 3 * np.count_nonzero(log.lengths == longest - 1):
        log.notes.append(
            f"{counted(heap, 'episode')} taken as terminal have the longest length, {longest:,} steps. "
            f"If a time limit cut them off, say {option('limit', longest)}."
        )
