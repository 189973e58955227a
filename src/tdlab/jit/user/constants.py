"""Dicts and objects of parameters, as constants whose entries compiled code can read."""

import operator
from typing import Any

import numpy as np
from numba import typeof, types
from numba.core.imputils import lower_constant
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_getattr_generic,
    models,
    overload,
    overload_method,
    register_model,
    typeof_impl,
)

from tdlab.jit import inline
from tdlab.usercode.reading import ABSENT, attribute_of

LONGEST_DICT = 1000  # a key that is not a constant is searched for, one entry at a time


class Attributes(dict[str, Any]):
    """An object's attributes, each frozen when compiled code first asks for it."""

    def __init__(self, owner: Any, freeze: Any) -> None:
        self.owner, self.freeze = owner, freeze

    def __contains__(self, name: Any) -> bool:
        return attribute_of(self.owner, name) is not ABSENT

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, self.freeze(attribute_of(self.owner, name)))


class Constant:
    """`entries` are a dict's items or an object's attributes, already frozen."""

    def __init__(self, entries: dict[Any, Any], is_dict: bool) -> None:
        self.entries, self.type = entries, (_DictType if is_dict else _ObjectType)(self)


class _ConstantType(types.Type):
    def __init__(self, constant: Constant) -> None:
        self.constant = constant
        super().__init__(f"{type(self).__name__[1:-4].lower()} {id(constant):x}")


class _DictType(_ConstantType):
    pass


class _ObjectType(_ConstantType):
    pass


typeof_impl.register(Constant)(lambda value, context: value.type)
for _kind in _DictType, _ObjectType:
    register_model(_kind)(models.OpaqueModel)
    lower_constant(_kind)(lambda context, builder, kind, value: context.get_dummy_value())


def _type_of(value: Any) -> Any:
    kind = typeof(value)
    return kind.copy(readonly=True) if isinstance(kind, types.Array) else kind


@infer_getattr
class _Attributes(AttributeTemplate):
    key = _ObjectType

    def generic_resolve(self, owner: Any, name: str) -> Any:
        return _type_of(owner.constant.entries[name]) if name in owner.constant.entries else None


@lower_getattr_generic(_ObjectType)
def _attribute(context: Any, builder: Any, owner: Any, _: Any, name: str) -> Any:
    value = owner.constant.entries[name]
    return context.get_constant_generic(builder, _type_of(value), value)


def _column(items: list[Any]) -> Any:
    """Something that compiled code can index by a number."""
    return np.array(items) if all(type(item) in (int, float) for item in items) else tuple(items)


def _finder(kind: Any) -> Any:
    keys = _column(list(kind.constant.entries))

    @inline
    def find(key: Any) -> int:
        for place in range(len(keys)):
            if keys[place] == key:
                return place
        return -1

    return find, _column(list(kind.constant.entries.values()))


def _is_searchable(kind: Any) -> bool:
    return isinstance(kind, _DictType) and 0 < len(kind.constant.entries) <= LONGEST_DICT


@overload(operator.getitem, prefer_literal=True)
def _item(table, key):  # type: ignore[no-untyped-def]
    if isinstance(table, _DictType) and isinstance(key, types.Literal) and key.literal_value in table.constant.entries:
        value = table.constant.entries[key.literal_value]
        return lambda table, key: value
    if _is_searchable(table):
        find, values = _finder(table)

        def search(table, key):  # type: ignore[no-untyped-def]
            place = find(key)
            if place < 0:
                raise KeyError
            return values[place]

        return search
    return None


@overload(operator.contains)
def _contains(table, key):  # type: ignore[no-untyped-def]
    find = _finder(table)[0] if _is_searchable(table) else None
    return find and (lambda table, key: find(key) >= 0)


@overload(len)
def _length(table):  # type: ignore[no-untyped-def]
    size = len(table.constant.entries) if isinstance(table, _DictType) else None
    return None if size is None else lambda table: size


@overload_method(_DictType, "get")
def _get(table, key, default):  # type: ignore[no-untyped-def]
    if _is_searchable(table):
        find, values = _finder(table)
        return lambda table, key, default: values[find(key)] if find(key) >= 0 else default
    return None
