"""Finds the class of a method that a user has named."""

from typing import Any

from tdlab.agents.agent import Agent
from tdlab.agents.builtin import BY_NAME
from tdlab.errors import InputError, one_of


def method_class(method: Any) -> type[Agent]:
    """`method` is a built-in's name, or a class that declares a method."""
    if isinstance(method, type) and issubclass(method, Agent):
        if "declaration" not in vars(method):
            raise InputError(
                f"the code of your subclass {method.__name__} would not run here; give a built-in method, "
                "or write yours with td.target or td.rule"
            )
        return method
    if callable(method):
        raise InputError(f"{getattr(method, '__name__', method)} is not a method; put @td.target or @td.rule above it")
    if isinstance(method, str) and "," in method:
        raise InputError(f"{method!r} names several methods; a sweep compares them")
    return BY_NAME[one_of("method", method, BY_NAME)]
