"""Partial functions and bound methods, as the plain functions that they amount to."""

import annotationlib
import functools
import inspect
import types
from typing import Any


def signature(function: Any, follow_wrapped: bool = True) -> inspect.Signature:
    """Its annotations are left unevaluated, as they may name types that are imported only for checking."""
    return inspect.signature(function, follow_wrapped=follow_wrapped, annotation_format=annotationlib.Format.FORWARDREF)


def as_function(value: Any) -> Any:
    """A plain function that does the same, or the value itself if there is none."""
    if type(value).__module__.startswith("numba"):
        return getattr(value, "py_func", value)
    if isinstance(value, functools.partial):
        return _bound(value, as_function(value.func), value.args, value.keywords)
    if isinstance(value, types.MethodType):
        return _bound(value, value.__func__, (value.__self__,), {})
    return value


def identity(value: Any) -> tuple[int, int]:
    """Like `id`, but the same each time that a method is bound to one object."""
    return id(getattr(value, "__func__", value)), id(getattr(value, "__self__", None))


def positional(function: types.FunctionType) -> types.FunctionType:
    """The function, with its keyword-only parameters taken by position too, as Numba needs."""
    code, extra = function.__code__, function.__code__.co_kwonlyargcount
    if not extra or code.co_flags & inspect.CO_VARARGS:
        return function
    code = code.replace(co_argcount=code.co_argcount + extra, co_kwonlyargcount=0)
    usual = [parameter.default for parameter in signature(function, follow_wrapped=False).parameters.values()]
    last_required = max((place for place, value in enumerate(usual) if value is inspect.Parameter.empty), default=-1)
    defaults = tuple(usual[last_required + 1 :])
    return types.FunctionType(code, function.__globals__, function.__name__, defaults, function.__closure__)


def _bound(original: Any, function: Any, first: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if not isinstance(function, types.FunctionType) or function.__code__.co_flags & _VARIADIC:
        return original
    parameters = signature(function, follow_wrapped=False).parameters
    given = dict(zip(parameters, first, strict=False)) | keywords
    if len(given) < len(first) + len(keywords) or given.keys() - parameters.keys():
        return original
    left = {name: each.default for name, each in parameters.items() if name not in given}
    scope = given | {"_function": positional(function)}
    place = {name: getattr(function.__code__, name) for name in ("co_filename", "co_firstlineno")}
    made = types.FunctionType(_forwarding(tuple(left), tuple(parameters)).replace(**place), scope, function.__name__)
    made.__defaults__ = tuple(value for value in left.values() if value is not inspect.Parameter.empty)
    return made


_VARIADIC = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


@functools.cache
def _forwarding(taken: tuple[str, ...], passed: tuple[str, ...]) -> types.CodeType:
    """These are names of parameters, so they are plain identifiers."""
    return compile(f"lambda {', '.join(taken)}: _function({', '.join(passed)})", "", "eval").co_consts[0]
