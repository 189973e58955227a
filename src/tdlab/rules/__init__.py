"""Published methods, written with `td.target` and `td.rule` just as a user would write them.

Example:
    >>> agent = td.rules.maxmin("cliff", estimators=4, seed=0).learn(episodes=500)
"""

from tdlab.rules.control import actor_critic, maxmin, mellowmax
from tdlab.rules.planning import dyna_q_plus, prioritized_sweeping
from tdlab.rules.prediction import emphatic_td, tdc, tdrc, vtrace

__all__ = [
    "actor_critic",
    "dyna_q_plus",
    "emphatic_td",
    "maxmin",
    "mellowmax",
    "prioritized_sweeping",
    "tdc",
    "tdrc",
    "vtrace",
]
