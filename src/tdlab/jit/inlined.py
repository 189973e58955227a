"""A user's function as a field of a part. Its type is only a name, so the loop that inlines it can be cached."""

from dataclasses import dataclass
from typing import Any

from numba import types
from numba.extending import intrinsic, models, register_model

_functions: dict[str, Any] = {}


@dataclass(frozen=True)
class Inlined:
    key: str  # stands for the function and all that it reads
    lasts: bool  # whether it does so in other processes too


class InlinedType(types.Opaque):
    pass


register_model(InlinedType)(models.OpaqueModel)


def inlined(function: Any, key: str, lasts: bool) -> Inlined:
    _functions[key] = function
    return Inlined(key, lasts)


@intrinsic
def apply(typing: Any, function: Any, argument: Any) -> Any:
    """function(argument)"""
    kind = types.Dispatcher(_functions[function.name])
    own = kind.get_call_type(typing, (argument,), {})

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_function(kind, own)(builder, arguments[1:])

    return own.return_type(function, *own.args), generate
