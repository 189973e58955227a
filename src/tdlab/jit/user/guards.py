"""A compiler for users' functions. It checks each operation that Numba may do differently from Python.

Where the types alone show a difference, it refuses the function. Where the values decide, it adds a test, and the
compiled code raises if that fails, so that Python repeats the call.
"""

import inspect
import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir as llvm
from numba import types
from numba.core import analysis, cgutils, ir, lowering, typed_passes, untyped_passes
from numba.core.compiler_machinery import register_pass
from numba.extending import models, register_model, typeof_impl

from tdlab.jit.generators import Generator
from tdlab.jit.pipeline import OnlyInlined
from tdlab.jit.user import differences, reductions
from tdlab.jit.user.preparing import Prepare, require_assigned
from tdlab.jit.user.symbols import CLOCK, memory_of
from tdlab.usercode.reading import place_of

TURNS_PER_LOOK = 1 << 12  # of a loop, between looks at the clock
_OVERFLOWING = {operator.add: "sadd", operator.sub: "ssub", operator.mul: "smul"}
_COMPARING = {operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt}
_ONLY_LOOKING = {len, bool, operator.not_, operator.truth, operator.is_, operator.is_not}
_LIKE_A_LIST = {len, min, max, enumerate, zip, operator.contains}


class Refusal(BaseException):
    """Not an Exception, which Numba would bury in a report of its own."""


class LongList(np.ndarray):
    """An array that stands for a list, and so may only be read."""


class _LongListType(types.Array):
    def __init__(self, dtype: Any) -> None:
        super().__init__(dtype, 1, "A", readonly=True, name=f"list({dtype})")

    def copy(self, *arguments: Any, **changes: Any) -> Any:
        return self  # a slice is a list too


register_model(_LongListType)(models.ArrayModel)
typeof_impl.register(LongList)(lambda value, context: _LongListType(typeof_impl(value[0], context)))


class _Checking(lowering.Lower):
    def pre_lower(self) -> None:
        super().pre_lower()
        self.twin = self.func_ir.func_id.func.twin
        loops = analysis.compute_cfg_from_blocks(self.blocks).loops()
        self.loop_heads = [self.blocks[head] for head in loops]
        self.turns = cgutils.alloca_once_value(self.builder, cgutils.intp_t(0))
        self.deadline = cgutils.alloca_once_value(self.builder, llvm.DoubleType()(math.inf))

    def refuse(self, reason: str) -> None:
        raise Refusal(reason + place_of(self.loc.filename, self.loc.line))

    def write(self, array: Any, word: Any) -> None:
        """To the first place of one of the twin's arrays."""
        place = memory_of(self.twin, self.builder, array)
        self.builder.store(word, self.builder.inttoptr(place, cgutils.intp_t.as_pointer()))

    def doubt_if(self, condition: Any, doubt: str) -> None:
        with cgutils.if_unlikely(self.builder, condition):
            number = self.twin.number(doubt + place_of(self.loc.filename, self.loc.line))
            self.write(self.twin.flags[1:], cgutils.intp_t(number))
            self.return_exception(ArithmeticError)

    def require(self, condition: differences.Condition, values: list[Any]) -> None:
        kinds = [types.float64 if value.type == llvm.DoubleType() else types.int64 for value in values]
        holds = self.context.compile_internal(self.builder, condition[0], types.boolean(*kinds), values)
        self.doubt_if(self.builder.not_(holds), condition[1])

    def number(self, variable: Any, wanted: Any = None) -> Any:
        kind = self.typeof(variable.name)
        wanted = wanted or (types.float64 if _kind(kind) == "f" else types.int64)
        return self.context.cast(self.builder, self.loadvar(variable.name), kind, wanted)

    def pre_block(self, block: Any) -> None:
        """A loop that goes on and on is left to Python, where Ctrl-C can end it."""
        super().pre_block(block)
        if any(block is head for head in self.loop_heads):
            builder, self.loc = self.builder, block.loc
            builder.store(turns := builder.add(builder.load(self.turns), cgutils.intp_t(1)), self.turns)
            with cgutils.if_unlikely(
                builder, cgutils.is_null(builder, builder.urem(turns, turns.type(TURNS_PER_LOOK)))
            ):
                clock = cgutils.get_or_insert_function(builder.module, llvm.FunctionType(llvm.DoubleType(), []), CLOCK)
                now = builder.call(clock, [])
                self.doubt_if(builder.fcmp_ordered(">", now, builder.load(self.deadline)), differences.ENDLESS)
                with builder.if_then(builder.icmp_signed("==", turns, turns.type(TURNS_PER_LOOK))):
                    builder.store(builder.fadd(now, now.type(1.0)), self.deadline)

    def lower_inst(self, step: Any) -> None:
        if isinstance(step, ir.SetItem | ir.StaticSetItem):
            target, value = self.typeof(step.target.name), self.typeof(step.value.name)
            item = getattr(target, "value_type", None) or getattr(target, "dtype", value)
            if not (isinstance(target, types.Array) and item == types.boolean):
                self.refuse_loss(getattr(value, "dtype", value) if isinstance(value, types.Array) else value, item)
            if isinstance(target, types.DictType) and isinstance(step, ir.SetItem):
                self.refuse_loss(self.typeof(step.index.name), target.key_type)
            self.check_index(step.target, step.index if isinstance(step, ir.SetItem) else step.index_var)
        super().lower_inst(step)

    def check_index(self, array: Any, index: Any) -> None:
        """Numba's own check does not say which index was out of range."""
        if not self.twin.notes_strays or index is None or not isinstance(kind := self.typeof(array.name), types.Array):
            return
        builder, kinds, value = self.builder, self.typeof(index.name), self.loadvar(index.name)
        is_tuple = isinstance(kinds, types.BaseTuple)
        places = zip(kinds, cgutils.unpack_tuple(builder, value), strict=True) if is_tuple else [(kinds, value)]
        sizes = cgutils.unpack_tuple(
            builder, self.context.make_array(kind)(self.context, builder, self.loadvar(array.name)).shape
        )
        for axis, ((each, place), size) in enumerate(zip(places, sizes, strict=False)):
            if isinstance(each, types.SliceType):
                continue
            if types.unliteral(each) != types.int64:
                break
            wrapped = builder.select(cgutils.is_neg_int(builder, place), builder.add(place, size), place)
            outside = builder.or_(builder.icmp_signed(">=", wrapped, size), cgutils.is_neg_int(builder, wrapped))
            with cgutils.if_unlikely(builder, outside):
                for i, word in enumerate([place, cgutils.intp_t(axis), size]):
                    self.write(self.twin.stray[i:], word)
                self.doubt_if(cgutils.true_bit, "an index is out of range")

    def refuse_loss(self, given: Any, kept: Any) -> None:
        if isinstance(given, types.BaseTuple) and isinstance(kept, types.BaseTuple):
            for pair in zip(given, kept, strict=False):
                self.refuse_loss(*pair)
        given, kept = types.unliteral(given), types.unliteral(kept)
        if _kind(given) + _kind(kept) == "fi" or (kept == types.boolean != given and _kind(given) != "?"):
            self.refuse("a number is put where compiled code would cut it to a whole one; start with 0.0, not 0")
        if _is_narrow(kept) and given != kept:
            self.refuse(f"a number is stored as {kept}; use int64 or float64")

    def lower_expr(self, result_type: Any, expr: Any) -> Any:
        if expr.op == "call":
            function, operands = self.typeof(expr.func.name), [*expr.args, *dict(expr.kws).values()]
            operands += [expr.vararg] if expr.vararg else []
            if isinstance(function, types.RecursiveCall):
                self.refuse("it calls itself; write a loop instead")
            if isinstance(function, types.Dispatcher):
                if not hasattr(function.dispatcher.py_func, "twin"):
                    self.refuse("a function made inside another is passed on or kept")
                return super().lower_expr(result_type, expr)
            if isinstance(getattr(function, "this", None), Generator):
                self.check_draw(function.typing_key[1], expr)
            operation = getattr(np, str(function.dtype)) if isinstance(function, types.NumberClass) else None
            operation = operation or getattr(function, "typing_key", None)
        elif expr.op in ("binop", "inplace_binop", "unary"):
            operation = expr.immutable_fn if expr.op == "inplace_binop" else expr.fn
            operands = [expr.value] if expr.op == "unary" else [expr.lhs, expr.rhs]
        elif expr.op == "arrayexpr":
            operation, operands = None, expr.list_vars()
        else:
            self.check_reading(expr)
            return super().lower_expr(result_type, expr)
        self.check_types(operation, operands, expr, result_type)
        return self.checked(operation, operands, expr, result_type)

    def check_reading(self, expr: Any) -> None:
        if expr.op in ("getitem", "static_getitem"):
            self.check_index(expr.value, expr.index if expr.op == "getitem" else expr.index_var)
        owner = self.typeof(expr.value.name) if expr.op in ("getiter", "getattr", "getitem") else None
        if isinstance(owner, types.Set) and getattr(expr, "attr", "pop") == "pop":
            self.refuse("it depends on the order of a set")
        if isinstance(owner, _LongListType) and expr.op == "getattr":
            self.refuse("it calls a method of a long list")
        if isinstance(owner, types.Array) and expr.op == "getattr" and expr.attr not in ("shape", "size", "astype"):
            self.refuse_narrow(owner)
        if expr.op == "getitem" and isinstance(owner, types.DictType):
            self.refuse_loss(self.typeof(expr.index.name), owner.key_type)

    def refuse_narrow(self, kind: Any) -> None:
        if narrow := next((item for item in _items(kind) if _is_narrow(item)), None):
            self.refuse(f"it calculates with NumPy's {narrow}, which rounds or wraps; use int() or float() on it first")

    def check_types(self, operation: Any, operands: list[Any], expr: Any, result_type: Any) -> None:
        kinds = [self.typeof(operand.name) for operand in operands]
        if operation in (operator.is_, operator.is_not) and types.none not in kinds:
            self.refuse("it compares with `is`; use ==")
        if operation in _ONLY_LOOKING:
            return
        if operation is operator.invert and kinds == [types.boolean]:
            self.refuse("it applies ~ to a truth value; use `not`")
        for kind in kinds:
            widened = operation in (np.int64, np.float64) or (operation in _COMPARING and _kind(kind) == "i")
            if not widened or kind == types.uint64:
                self.refuse_narrow(kind)
            if isinstance(kind, _LongListType) and operation not in _LIKE_A_LIST and expr.op != "call":
                self.refuse("it joins, repeats or compares a long list")
            if isinstance(kind, types.Set) and expr.op == "call" and operation not in (min, max, sorted, set):
                self.refuse("it depends on the order of a set")
            if isinstance(kind, types.Dispatcher) and not hasattr(kind.dispatcher.py_func, "twin"):
                self.refuse("a function made inside another is passed on or kept")
        if expr.op != "arrayexpr" and not (expr.op == "call" and (expr.kws or expr.vararg)):
            for given, kept in zip(kinds, self.fndesc.calltypes[expr].args, strict=False):
                self.refuse_loss(given, kept if operation not in (np.int64, np.float64, np.bool_) else given)

    def checked(self, operation: Any, operands: list[Any], expr: Any, result_type: Any) -> Any:
        """Lower an operation, with tests before and after it."""
        builder, kinds = self.builder, [self.typeof(operand.name) for operand in operands]
        letters = "".join(map(_kind, kinds))
        if operation is require_assigned:
            self.doubt_if(builder.not_(self.number(operands[0], types.boolean)), differences.UNASSIGNED)
            return self.context.get_dummy_value()
        arrays = [expr.func, *operands] if isinstance(operation, tuple) else operands  # a method's value is its array
        kind = self.typeof(arrays[0].name) if len(arrays) == 1 else None
        if quicker := reductions.quicker(operation, kind := getattr(kind, "this", kind)):
            signature = types.Dispatcher(quicker).get_call_type(self.context.typing_context, (kind,), {})
            function = self.context.get_function(types.Dispatcher(quicker), signature)
            return function(builder, [self.loadvar(arrays[0].name)])
        if condition := differences.BEFORE.get((operation, letters)):
            self.require(condition, list(map(self.number, operands)))
        if operation in _OVERFLOWING and letters == "ii":
            a, b = map(self.number, operands)
            if (
                operation is operator.add
                and self.twin.meets_numpy
                and {*map(types.unliteral, kinds)} == {types.boolean}
            ):
                self.require(differences.NOT_BOTH, [a, b])
            outcome = getattr(builder, f"{_OVERFLOWING[operation]}_with_overflow")(a, b)
            self.doubt_if(builder.extract_value(outcome, 1), differences.OVERFLOW)
            return self.context.cast(builder, builder.extract_value(outcome, 0), types.int64, result_type)
        for operand in operands if operation in (min, max) else ():
            if _kind(self.typeof(operand.name)) == "f":
                self.require(differences.IS_NUMBER, [self.number(operand)])
        if is_power := operation in (operator.pow, pow) and letters in ("fi", "if", "ff"):
            power = self.context.get_function(math.pow, types.float64(types.float64, types.float64))
            result = power(builder, [self.number(operand, types.float64) for operand in operands])  # as Python's is
            result = self.context.cast(builder, result, types.float64, result_type)
        else:
            result = super().lower_expr(result_type, expr)
        if (is_power or getattr(operation, "__module__", None) == "math") and result_type == types.float64:
            self.require(differences.FINITE, [result])
        return result

    def check_draw(self, name: str, expr: Any) -> None:
        if valid := differences.DRAWS.get(name):
            parameters = inspect.signature(valid).parameters
            given = dict(zip(parameters, expr.args, strict=False)) | dict(expr.kws)
            if expr.vararg or (name == "binomial" and _kind(self.typeof(given["n"].name)) == "f"):
                self.refuse(f"rng.{name} needs its arguments written out, and counts as whole numbers")
            values = [
                self.number(given[key], types.float64) if key in given else llvm.DoubleType()(parameter.default)
                for key, parameter in parameters.items()
            ]
            self.require((valid, f"rng.{name} is given an extreme argument"), values)


def _kind(kind: Any) -> str:
    kind = kind.type if isinstance(kind, types.Optional) else kind
    whole = isinstance(kind, types.Integer | types.Boolean | types.IntEnumMember)
    return "i" if whole else "f" if isinstance(kind, types.Float) else "?"


def _items(kind: Any) -> list[Any]:
    """The types of the numbers in a value of this type."""
    if isinstance(kind, types.BaseTuple):
        return [item for each in kind for item in _items(each)]
    return _items(kind.dtype) if isinstance(kind, types.Array | types.List) else [kind]


def _is_narrow(kind: Any) -> bool:
    return isinstance(kind, types.Number) and types.unliteral(kind) not in (types.int64, types.float64)


@register_pass(mutates_CFG=True, analysis_only=False)
class _CheckedLowering(typed_passes.NativeLowering):
    _name = "tdlab_checked_lowering"
    lowering_class = property(lambda self: _Checking)


class Guarded(OnlyInlined):
    """Numba's pipeline with `Prepare` and the lowering above. The function carries its `twin`, and `checked_sum`."""

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.add_pass_after(Prepare, untyped_passes.InlineClosureLikes)
        usual = typed_passes.NativeLowering
        pipeline.passes = [(_CheckedLowering if step is usual else step, name) for step, name in pipeline.passes]
        pipeline.finalize()
        return [pipeline]
