"""Plain warnings of a log that cannot say much."""

import re
from typing import Any

import numpy as np

from tdlab.io.header import listed, role_of
from tdlab.io.labels import loosely
from tdlab.logs.batch import Estimate
from tdlab.logs.columns import option
from tdlab.logs.counting import Counts
from tdlab.logs.log import Log, counted


def doubts(log: Log, counts: Counts, fitted: Estimate, gamma: float, min_count: float) -> list[str]:
    visits, found, most = counts.visits, [], np.zeros(len(counts.visits))
    most[counts.pairs.state] = counts.pairs.highest(counts.support)
    states, rare = np.count_nonzero(visits), np.count_nonzero(visits == 1)
    if states == 1:
        found.append("The log has only one state. Check that the right column was taken for it.")
    elif states >= 20 and rare > visits.sum() / 2:
        continuous = re.search(r"\d[.,]\d", str(log.state_labels[-1]))
        cause = (
            "They look continuous, which a table cannot learn from" if continuous else "A table cannot learn from that"
        )
        cure = f"use features, as in {option('features', 'tiles')}" if continuous else "group them, or use features"
        found.append(f"{rare:,} of {states:,} states occur only once. {cause}: {cure}.")
    if not log.reward.any():
        found.append("Every reward is 0, so every value is 0 and no action is better than another.")
    if gamma == 1 and not log.ended.all():
        endless = counted(np.count_nonzero(~log.ended), "episode")
        found.append(f"At gamma = 1 values count all the way to the end, which {endless} never reached.")
    if infinite := np.count_nonzero(np.isinf(fitted.v)):
        found.append(
            f"From {counted(infinite, 'state')}, the log's steps can loop forever, so the value is not finite."
        )
    if blind := np.count_nonzero((visits > 0) & (most == 0)):
        found.append(
            f"The log stops right after {counted(blind, 'state')}, so values there count the first reward only."
        )
    if thin := np.count_nonzero((visits > 0) & (most < min_count)):
        found.append(f"In {counted(thin, 'state')} no action has {min_count:g} tries, so the most tried was kept.")
    for kind, labels in ("states", log.state_labels), ("actions", log.action_labels):
        if twins := _look_alikes(labels):
            found.append(f"{twins[0]!r} and {twins[1]!r} were taken as two {kind}. If they are one, correct the log.")
    if names := [name for name in log.unused if role_of(name) == "probability"]:
        found.append(f"{listed(names)} was not used. If this is a model rather than a log, use solve instead.")
    return found


def _look_alikes(labels: list[Any]) -> tuple[str, str] | None:
    seen: dict[str, str] = {}
    for label in labels:
        if isinstance(label, str) and (other := seen.setdefault(loosely(label), label)) != label:
            return other, label
    return None
