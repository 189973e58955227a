"""A fit's values from the start, in words."""

from collections.abc import Iterator

import numpy as np

from tdlab.logs.appraisal import Appraisal, scored
from tdlab.logs.uncertainty import Score

MOST_SHOWN = 4  # rivals


def findings(appraisal: Appraisal | None, start_value: float | None, controls: bool) -> list[str]:
    chooses = controls and (appraisal is None or appraisal.choose is not None)
    subject = "the recommended policy" if chooses else "the given policy" if controls else "acting as the log did"
    if appraisal is None or not (score := appraisal.score()):
        lines = [] if start_value is None else [f"From the start, {subject} is worth {start_value:.6g} in the log"]
        lines = [line + (", on the rows that chose it, which flatters it." if chooses else ".") for line in lines]
        return lines + ([f"It has no interval. {appraisal.obstacle}"] if appraisal else [])
    lines = [f"From the start, {subject} is worth {_figure(score)}."]
    if controls and (behaviour := appraisal.behaviour) and (gain := appraisal.score(behaviour)):
        lines.append(f"Its gain over acting as the log did, worth {scored(behaviour).value:.4g}, is {_figure(gain)}.")
    if chooses and start_value is not None and not np.isclose(start_value, score.value):
        lines.append(f"The table's own figure, {start_value:.4g}, includes the luck of the actions that it chose.")
    if controls and not chooses:
        lines.append(
            f"The log has tries of its action for {score.support:.0%} of its steps"
            + "; elsewhere it was taken to act as the log did" * (score.support < 0.995)
            + "."
        )
    return lines + list(_about_rivals(appraisal, subject)) if controls else lines


def _about_rivals(appraisal: Appraisal, subject: str) -> Iterator[str]:
    labels, own = appraisal.tally.log.action_labels, appraisal.own
    rivals = sorted(appraisal.rivals.items(), key=lambda rival: -scored(rival[1]).value)
    if not (rivals and own):
        return
    yield "One action taken everywhere:"
    yield from (f"  {labels[action]}: {_figure(scored(rival))}" for action, rival in rivals[:MOST_SHOWN])
    action, best = max(rivals, key=lambda rival: scored(rival[1]).low)  # the highest mean may be luck too
    if not (lead := appraisal.score(best)) or np.allclose(best.visits * best.v, own.visits * own.v):
        return
    if lead.value < 0:
        advice = "Prefer it." if lead.high < 0 else "That may be chance, but it is also simpler."
        ahead = Score(-lead.value, -lead.high, -lead.low, lead.support)
        yield f"Always {labels[action]} beats {subject}, by {_figure(ahead)}. {advice}"
    elif lead.low < 0:
        yield f"Always {labels[action]} is simpler, and may well be better: {subject} leads it by only {_figure(lead)}."


def _figure(score: Score) -> str:
    return f"{score.value:z.4g} (95%: {score.low:z.4g} to {score.high:z.4g})"
