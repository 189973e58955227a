"""Parts: NamedTuples whose methods compile, and are inlined into whichever loop uses them."""

import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from numba import types
from numba.core import codegen, compiler
from numba.core.typing.templates import infer_getattr, make_overload_method_template
from numba.extending import overload, register_jitable
from numpy.typing import NDArray

Array = NDArray[Any]  # compiled code sees it flat, in C order, and may only index it and take its length
Fixed = tuple[int, ...]  # its length is a constant at compile time
Part = Any  # any part at all; engine/protocols.py says what each kind must do
Vector = Any  # a few floats in one register of the CPU
Record = Any  # an element of a structured array, whose fields are attributes in compiled code


_HOOKS = "_finalize_final_module", "_ensure_finalized", "get_pointer_to_function"


class _Unemitted(codegen.JITCodeLibrary):
    """Code that is only ever inlined needs no machine code of its own, which saves a seventh of a compilation."""

    codegen = property(lambda self: SimpleNamespace(set_env=lambda name, env: None))

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _ForInlining(compiler.Compiler):
    def define_pipelines(self) -> Any:
        if all(hasattr(codegen.JITCodeLibrary, name) for name in _HOOKS):  # without them it only compiles more slowly
            self.state.library = _Unemitted(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return super().define_pipelines()


INLINE = {"error_model": "numpy", "forceinline": True, "no_cfunc_wrapper": True, "pipeline_class": _ForInlining}
_methods: dict[str, dict[type, Callable[..., Any]]] = {}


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

    # overload_method would do, but it hides every field of this name, in the user's own named tuples too.
    @infer_getattr
    class Method(make_overload_method_template(types.BaseNamedTuple, name, choose, "never", jit_options=INLINE)):  # type: ignore[misc]
        def _resolve(self, owner: Any, attribute: str) -> Any:
            return super()._resolve(owner, attribute) if owner.instance_class in by_class else None
