"""Parts: NamedTuples whose methods compile, and are inlined into whichever loop uses them."""

import inspect
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core.typing.templates import AttributeTemplate, infer_getattr, make_overload_method_template
from numba.extending import overload, register_jitable
from numpy.typing import NDArray

from tdlab.jit.pipeline import ForInlining

Array = NDArray[Any]  # compiled code sees it flat, in C order, and may only index it and take its length
Fixed = tuple[int, ...]  # its length is a constant at compile time
Part = Any  # any part at all; engine/protocols.py says what each kind must do
Vector = Any  # a few floats in one register of the CPU
Record = Any  # an element of a structured array, whose fields are attributes in compiled code


INLINE = {"error_model": "numpy", "forceinline": True, "no_cfunc_wrapper": True, "pipeline_class": ForInlining}
_methods: dict[str, dict[type, Callable[..., Any]]] = {}
_templates: dict[str, Any] = {}


def fixed(size: int) -> Fixed:
    """Carry `size` in a part's type, so that loops over it unroll and products with it become shifts."""
    return (0,) * size


def inline[T](function: T) -> T:
    """Make a function callable from compiled code."""
    return register_jitable(**INLINE)(function)


def part[T](cls: type[T]) -> type[T]:
    """Make a NamedTuple's methods callable from compiled code. Methods of one name must have the same parameters."""
    for name, method in vars(cls).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            method.__annotations__ = {}  # Numba compares them between a method's versions
            if name not in _methods:
                _register(name, inspect.signature(method))
            _methods[name][cls] = method
    return cls


def _register(name: str, signature: inspect.Signature) -> None:
    by_class = _methods[name] = {}

    def choose(self: Any, *arguments: Any, **keywords: Any) -> Any:
        return by_class.get(self.instance_class)

    choose.__signature__ = signature  # type: ignore[attr-defined]
    overload(choose, jit_options=INLINE)(choose)

    _templates[name] = make_overload_method_template(types.BaseNamedTuple, name, choose, "never", jit_options=INLINE)


@infer_getattr
class _Methods(AttributeTemplate):
    """overload_method would do, but it hides every field of that name, in the user's own named tuples too."""

    key = types.BaseNamedTuple

    def generic_resolve(self, owner: Any, name: str) -> Any:
        if owner.instance_class not in _methods.get(name, ()):
            return None
        if isinstance(_templates[name], type):
            _templates[name] = _templates[name](self.context)
        return _templates[name]._resolve(owner, name)
