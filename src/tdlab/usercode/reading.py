"""What a function reads from outside itself. Compiled code takes all of that for constants."""

import builtins
import dis
import enum
import functools
import hashlib
import inspect
import random
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tdlab.usercode.binding import as_function, identity

_SCALARS = int | float | complex | str | bytes | range | np.generic | None
_CONTAINERS = tuple | list | dict | set | frozenset
_BUILTINS = [abs, all, any, bool, dict, divmod, enumerate, filter, float, int, len, list, map, max, min, pow, range]
_BUILTINS += [reversed, round, set, sorted, sum, tuple, zip]
_LIBRARIES = {"numpy", "scipy", "pandas", *sys.stdlib_module_names}
_NOT_REPEATABLE = ("empty", "load", "from", "genfrom")  # NumPy's functions that read memory or files
_IN_PLACE = ("at", "copyto", "fill", "partition", "put", "shuffle", "sort")
_BEHAVIOURS = ("getitem", "getattr", "iter", "len", "contains", "bool", "float", "index", "add", "mul", "lt", "get")
_GENERATORS = random.Random | np.random.RandomState | np.random.Generator
_USUAL_ADVICE = "; work out what it gives beforehand, as numbers, a list or an array"
_ADVICE = {
    "library's function": "; do without it, or work out what it gives beforehand, as a list or an array",
    "property": "; make it a plain attribute or a method",
    "Unassigned": " name; define it first",
}
GLOBAL_GENERATOR = "it draws from a global generator, which a seed cannot repeat; draw from rng"


class Uncompilable(Exception):
    """The message says which construct stood in the way, and where."""


class Read(NamedTuple):
    path: tuple[str, ...]  # ("np", "sqrt")
    value: Any
    place: str


class Reading:
    """All that some functions depend on. Where two readings are equal and have no obstacle, so are the results."""

    def __init__(self, *functions: Any) -> None:
        self.contents: list[Any] = []
        self.obstacles: list[str] = []  # what is not plain data or a plain function, and so may change unseen
        self.draws_globally = False
        self.meets_numpy = False  # whether its numbers may be NumPy's, whose truth values add up differently
        self.attributes = {"__call__"}  # and every name that follows a dot
        self.writes = False  # whether any of them may change an array
        self._objects: dict[int, tuple[Any, str]] = {}
        self._visited: set[Any] = set()
        for function in functions:
            self._take(function, "it is", "")
        self._take_attributes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reading) and (self.contents, self.obstacles) == (other.contents, other.obstacles)

    def _take(self, value: Any, role: str, place: str) -> None:
        key, value = identity(value), value if _draws(value) else as_function(value)
        self.meets_numpy |= isinstance(value, np.ndarray | np.generic) or _library(value) == "numpy"
        if isinstance(value, _SCALARS):
            self.contents.append((type(value), repr(value)))
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self.contents.append((value.shape, value.dtype, hashlib.sha1(value.tobytes()).digest()))
        elif _draws(value):
            self._note_global_generator(place)
        elif is_fixed(value):
            self.contents.append(value)
        elif is_plain_function(value) or isinstance(value, _CONTAINERS):
            self.contents.append(type(value))
            if key not in self._visited:
                self._visited.add(key)
                self._take_apart(value, role, place)
                self._visited.remove(key)
        elif is_record(value):
            self._objects[id(value)] = value, place
            self.contents.append(list(self._objects).index(id(value)))
        else:
            kind = "library's function" if callable(value) else type(value).__name__
            self.obstacles.append(f"{role} a {kind}{_ADVICE.get(kind, _USUAL_ADVICE)}{place}")

    def _note_global_generator(self, place: str) -> None:
        """This obstacle comes first, as the run can then not be repeated."""
        self.obstacles.insert(0, GLOBAL_GENERATOR + place)
        self.draws_globally = True

    def _take_attributes(self) -> None:
        """Of each object that is passed around whole, those that any of the functions names."""
        done: set[tuple[int, str]] = set()
        while waiting := [
            (key, name) for key in self._objects for name in sorted(self.attributes) if (key, name) not in done
        ]:
            done.update(waiting)
            for key, name in waiting:
                owner, place = self._objects[key]
                if (member := attribute_of(owner, name)) is not ABSENT:
                    self.contents.append(name)
                    self._take(member, f"{name} is", place)

    def _take_apart(self, value: Any, role: str, place: str) -> None:
        if isinstance(value, _CONTAINERS):
            self.contents.append(len(value))
            for item in value.items() if isinstance(value, dict) else value:
                self._take(item, role, place)
            return
        code = value.__code__
        self.contents.append(code)
        self.obstacles += _statements_not_compiled(code)
        for step in _steps(code, code.co_filename):
            if step.opname == "IMPORT_NAME" and "random" in step.argval:
                self._note_global_generator(_place(code, step))
        self.attributes |= {name for each in _codes(code) for name in each.co_names}
        self.meets_numpy |= bool({"integers", "choice", "permutation"} & self.attributes)
        self.writes |= any(map(_may_write, _steps(code, code.co_filename)))
        defaults = value.__defaults__, value.__kwdefaults__
        self._take(defaults, "a default is", place_of(code.co_filename, code.co_firstlineno))
        for read in reads(value):
            self._take(
                read.value,
                f"{'.'.join(read.path)} {'holds' if isinstance(read.value, _CONTAINERS) else 'is'}",
                read.place,
            )


def is_plain_function(value: Any) -> bool:
    return isinstance(value, types.FunctionType) and _library(value) not in _LIBRARIES


def is_record(value: Any) -> bool:
    """Whether it is an object of the user's own that does nothing but hold attributes and methods."""
    kind = type(value)
    if kind is types.SimpleNamespace:
        return True
    is_users = kind is not Unassigned and str(kind.__module__).partition(".")[0] not in _LIBRARIES
    return is_users and not any(f"__{name}__" in vars(base) for base in kind.__mro__[:-1] for name in _BEHAVIOURS)


def attribute_of(owner: Any, name: str) -> Any:
    """A stored attribute or a bound method, or ABSENT. A property is given as itself, and not run."""
    member = inspect.getattr_static(owner, name, ABSENT)
    is_bound = isinstance(member, types.FunctionType | types.MemberDescriptorType | staticmethod)
    return getattr(owner, name, ABSENT) if is_bound else member


def is_fixed(value: Any) -> bool:
    """Whether it is a class or a library's function whose behaviour never changes, and that Numba may know."""
    if isinstance(value, np.ufunc | np.dtype | enum.Enum | enum.EnumType) or any(value is each for each in _BUILTINS):
        return True
    if isinstance(value, type) and (issubclass(value, BaseException) or hasattr(value, "_fields")):
        return True
    return _library(value) in ("numpy", "math", "_heapq") and not value.__name__.startswith(_NOT_REPEATABLE)


def _library(value: Any) -> str:
    if isinstance(value, np.ufunc):
        return "numpy"
    is_named = callable(value) and hasattr(value, "__name__")
    return str(getattr(value, "__module__", "")).partition(".")[0] if is_named else ""


def _draws(value: Any) -> bool:
    in_numpy = callable(value) and str(getattr(value, "__module__", "")).startswith("numpy.random")
    return in_numpy or isinstance(
        value.__self__ if inspect.isroutine(value) and hasattr(value, "__self__") else value, _GENERATORS
    )


def reads(function: types.FunctionType) -> Iterator[Read]:
    """Each global or enclosing variable that it loads, followed through the plain attributes that it takes."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    for enclosed, (name, *attributes), place in _loads(function.__code__):
        try:
            value = cells[name].cell_contents if enclosed else function.__globals__.get(name, ABSENT)
        except ValueError:  # not assigned yet
            value = ABSENT
        value, path = getattr(builtins, name, ABSENT) if value is ABSENT else value, [name]
        for attribute in attributes:
            if (member := _member(value, attribute)) is ABSENT:
                break
            value, path = member, [*path, attribute]
        yield Read(tuple(path), value, place)


class Unassigned:
    pass


ABSENT = Unassigned()


def _member(owner: Any, name: str) -> Any:
    """An attribute that is simply stored there. Data keeps its own attributes, as Numba knows them."""
    if isinstance(owner, types.ModuleType):
        return getattr(owner, name, ABSENT)
    if isinstance(owner, _SCALARS | _CONTAINERS | np.ndarray) or is_fixed(owner):
        return ABSENT
    member = inspect.getattr_static(owner, name, ABSENT)
    is_own = name in getattr(owner, "__dict__", ())
    return member if not hasattr(member, "__get__") or (is_own and is_plain_function(member)) else ABSENT


@functools.lru_cache(4096)
def _steps(code: types.CodeType, file: str) -> list[dis.Instruction]:
    return [step for each in _codes(code) for step in dis.get_instructions(each) if step.opname != "EXTENDED_ARG"]


def _loads(code: types.CodeType) -> list[tuple[bool, list[str], str]]:
    loads: list[tuple[bool, list[str], str]] = []
    following = False
    for step in _steps(code, code.co_filename):
        if step.opname == "LOAD_GLOBAL" or (step.opname == "LOAD_DEREF" and step.argval in code.co_freevars):
            loads.append((step.opname == "LOAD_DEREF", [step.argval], _place(code, step)))
            following = True
        elif following := following and step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            loads[-1][1].append(step.argval)
    return loads


def _statements_not_compiled(code: types.CodeType) -> Iterator[str]:
    for step in _steps(code, code.co_filename):
        if step.opname == "STORE_GLOBAL" or (step.opname == "STORE_DEREF" and step.argval in code.co_freevars):
            yield f"it changes the outer {step.argval}; keep all that changes in the state{_place(code, step)}"
        elif step.opname == "STORE_ATTR":
            yield f"it changes the attribute {step.argval}; keep all that changes in the state{_place(code, step)}"
        elif step.opname in ("YIELD_VALUE", "RETURN_GENERATOR"):
            yield f"it has a generator; write a list, as in sum([x for x in ...]){_place(code, step)}"
        elif step.opname == "PUSH_EXC_INFO":
            yield f"it has a try or a with statement; test with an if instead{_place(code, step)}"
        elif step.opname == "IMPORT_NAME":
            yield f"it has an import; move that to the top of the file{_place(code, step)}"


def _may_write(step: dis.Instruction) -> bool:
    in_place = step.opname == "BINARY_OP" and step.argrepr.endswith("=")
    return in_place or step.opname in ("STORE_SUBSCR", "STORE_SLICE") or step.argval in _IN_PLACE


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


def _place(code: types.CodeType, step: dis.Instruction) -> str:
    return place_of(code.co_filename, (step.positions and step.positions.lineno) or code.co_firstlineno)


def place_of(file: str, line: int) -> str:
    return f" ({Path(file).name}, line {line})"
