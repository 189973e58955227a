"""NumPy's random generator for users' compiled functions, with what Numba's own version of it lacks."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.datamodel import default_manager
from numba.extending import intrinsic, overload_method, register_model
from numba.np.random import generator_core

_SFC64 = np.random.SFC64().ctypes
_PLAIN = types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")


class Generator(types.NumPyRandomGeneratorType):
    def __init__(self) -> None:
        super().__init__("Generator")
        self.name = "rng"


register_model(Generator)(generator_core.NumPyRandomGeneratorTypeModel)


@intrinsic
def generator_at(_: Any, state: Any) -> Any:
    """The generator whose SFC64 state is at this address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        made = cgutils.create_struct_proxy(signature.return_type)(context, builder)
        bits = cgutils.create_struct_proxy(default_manager[_PLAIN].get_type("bit_generator"))(context, builder)
        bits.state = arguments[0]
        for name in "next_uint64", "next_uint32", "next_double":
            pointer = np.frombuffer(getattr(_SFC64, name), np.uintp)[0]
            setattr(bits, f"fnptr_{name}", context.get_constant(types.uintp, int(pointer)))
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
        return lambda rng, low, high=None, size=None, endpoint=False: _plain(rng).integers(
            0, low, size, np.int64, endpoint
        )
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
