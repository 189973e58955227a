"""Evidence of whether anybody has used an environment since a learner paused in it.

A paused environment carries stand-ins for `step` and `reset`. The first call of either removes them, and with them the
mark that the learner left. So it does not matter where the environment keeps its state.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

_KEY = "_tdlab_pause"


class _Pause(NamedTuple):
    mark: str
    stand_ins: dict[str, Callable[..., Any]]
    hidden: dict[str, Any]  # the instance's own attributes of those names


def leave_mark(env: Any, mark: str) -> None:
    """Mark `env`, until it is next stepped or reset."""
    take_mark(env)
    stand_ins = {name: _noticing(env, getattr(env, name)) for name in ("step", "reset")}
    stand_ins["__reduce_ex__"] = functools.partial(_reduce, env)
    hidden = {name: vars(env)[name] for name in stand_ins if name in vars(env)}
    vars(env).update(stand_ins | {_KEY: _Pause(mark, stand_ins, hidden)})


def mark_on(env: Any) -> str | None:
    """The mark, if it is still there."""
    return vars(env)[_KEY].mark if _KEY in vars(env) else None


def take_mark(env: Any) -> str | None:
    """Remove the mark and return it, if it is still there."""
    mark = mark_on(env)
    _strip(vars(env))
    return mark


def own_attributes(env: Any) -> dict[str, Any]:
    """`vars(env)`, as it would be with no mark."""
    return _strip(dict(vars(env)))


def _strip(attributes: dict[str, Any]) -> dict[str, Any]:
    if pause := attributes.pop(_KEY, None):
        for name, stand_in in pause.stand_ins.items():
            if attributes.get(name) is stand_in:  # or else the user has replaced it since
                del attributes[name]
        attributes.update(pause.hidden | attributes)
    return attributes


def _noticing(env: Any, method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def stand_in(*arguments: Any, **keywords: Any) -> Any:
        take_mark(env)
        return method(*arguments, **keywords)

    return stand_in


def _reduce(env: Any, protocol: int) -> Any:
    """A copy or a pickle must not get the stand-ins, which would step the original."""
    mark = take_mark(env)
    try:
        return env.__reduce_ex__(protocol)
    finally:
        env.__dict__ = dict(vars(env))  # the result may hold the old one
        if mark is not None:
            leave_mark(env, mark)
