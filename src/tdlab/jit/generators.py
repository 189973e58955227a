"""NumPy's random generator for users' compiled functions, with what Numba's own version of it lacks."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.datamodel import default_manager
from numba.extending import intrinsic, overload_method, register_model
from numba.np.random import generator_core
from numba.np.random.random_methods import bounded_lemire_uint64, buffered_bounded_lemire_uint32

from tdlab.jit.uncompiled import instruction
from tdlab.jit.vectors import I32, I64

_PLAIN = types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")


class Generator(types.NumPyRandomGeneratorType):
    def __init__(self) -> None:
        super().__init__("Generator")
        self.name = "rng"


register_model(Generator)(generator_core.NumPyRandomGeneratorTypeModel)


def _sfc64(module: Any) -> dict[str, Any]:
    """Chris Doty-Humphrey's generator, for inlining. NumPy's state is four words, a flag and a half word."""

    def define(name: str, result: Any) -> tuple[Any, Any]:
        functions[name] = ir.Function(module, ir.FunctionType(result, [I64]), module.get_unique_name(f"sfc64_{name}"))
        functions[name].linkage = "internal"
        return ir.IRBuilder(functions[name].append_basic_block()), functions[name].args[0]

    def field(offset: int, kind: Any) -> Any:
        return builder.inttoptr(builder.add(state, I64(offset)), kind.as_pointer())

    functions: dict[str, Any] = {}
    builder, state = define("next_uint64", I64)
    a, b, c, counter = (builder.load(field(8 * i, I64)) for i in range(4))
    word, turned = (
        builder.add(builder.add(a, b), counter),
        builder.or_(builder.shl(c, I64(24)), builder.lshr(c, I64(40))),
    )
    after = builder.xor(b, builder.lshr(b, I64(11))), builder.mul(c, I64(9)), builder.add(turned, word)
    for i, value in enumerate([*after, builder.add(counter, I64(1))]):
        builder.store(value, field(8 * i, I64))
    builder.ret(word)

    builder, state = define("next_double", double := ir.DoubleType())
    word = builder.call(functions["next_uint64"], [state])
    builder.ret(builder.fmul(builder.sitofp(builder.lshr(word, I64(11)), double), double(2.0**-53)))

    builder, state = define("next_uint32", I32)
    with builder.if_then(cgutils.is_not_null(builder, builder.load(field(32, I32)))):
        builder.store(I32(0), field(32, I32))
        builder.ret(builder.load(field(36, I32)))
    word = builder.call(functions["next_uint64"], [state])
    builder.store(I32(1), field(32, I32))
    builder.store(builder.trunc(builder.lshr(word, I64(32)), I32), field(36, I32))
    builder.ret(builder.trunc(word, I32))
    return functions


@instruction(lambda state: None)
def generator_at(_: Any, state: Any) -> Any:
    """The generator whose SFC64 state is at this address. Python has the generator itself, and needs none."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        made = cgutils.create_struct_proxy(signature.return_type)(context, builder)
        bits = cgutils.create_struct_proxy(default_manager[_PLAIN].get_type("bit_generator"))(context, builder)
        bits.state = arguments[0]
        for name, function in _sfc64(builder.module).items():
            setattr(bits, f"fnptr_{name}", builder.ptrtoint(function, I64))
        made.bit_generator = bits._getvalue()
        return made._getvalue()

    return Generator()(types.int64), generate


@intrinsic
def _plain(_: Any, rng: Any) -> Any:
    return _PLAIN(rng), lambda context, builder, signature, arguments: arguments[0]


def _absent(argument: Any) -> bool:
    return argument is None or isinstance(argument, types.NoneType | types.Omitted)


@overload_method(Generator, "integers")
def _integers(rng, low, high=None, size=None, endpoint=False):  # type: ignore[no-untyped-def]
    if _absent(high):
        return lambda rng, low, high=None, size=None, endpoint=False: rng.integers(0, low, size, endpoint)

    def one(rng, low, high=None, size=None, endpoint=False):  # type: ignore[no-untyped-def]
        """Numba's own makes an array to hold it."""
        bits, most = _plain(rng).bit_generator, np.int64(high) - np.int64(low) - (not endpoint)
        if most < 0 or high < low:
            raise ValueError("an empty or a vast range")
        if most < 0xFFFFFFFF:
            return np.int64(low) + (np.int64(buffered_bounded_lemire_uint32(bits, most)) if most else 0)
        wide = generator_core.next_uint32(bits) if most == 0xFFFFFFFF else bounded_lemire_uint64(bits, np.uint64(most))
        return np.int64(low) + np.int64(wide)

    if _absent(size) and isinstance(low, types.Integer) and isinstance(high, types.Integer):
        return one
    return lambda rng, low, high=None, size=None, endpoint=False: _plain(rng).integers(
        low, high, size, np.int64, endpoint
    )


@overload_method(Generator, "choice")
def _choice(rng, a, p=None):  # type: ignore[no-untyped-def]
    """One item, from the same random numbers as NumPy's."""

    def weighted(rng, a, p=None):  # type: ignore[no-untyped-def]
        total = 0.0
        for odds in p:
            total += odds if odds >= 0 else np.nan
        if len(p) != a or not abs(total - 1) < 1e-8:
            raise ValueError("not probabilities")
        threshold, passed, index = rng.random(), 0.0, 0
        for odds in p:
            passed += odds
            index += passed / total <= threshold
        return index

    if not isinstance(a, types.Integer):
        return lambda rng, a, p=None: a[rng.choice(len(a), p)]
    return (lambda rng, a, p=None: rng.integers(a)) if _absent(p) else weighted
