"""The first of the two passes over a user's function: before its types are known."""

import inspect
from typing import Any

import numpy as np
from numba.core import analysis, ir, ir_utils
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.extending import register_jitable

from tdlab.jit.user import idioms


@register_jitable
def require_assigned(assigned: bool) -> None:
    """Marks a use of a variable that may have no value."""


@register_pass(mutates_CFG=False, analysis_only=False)
class Prepare(FunctionPass):
    """Swap built-ins that Numba gets wrong, and keep a flag for each variable that may be used before it is set."""

    _name = "tdlab_prepare"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        code, blocks = state.func_ir, state.func_ir.blocks
        first, code._definitions = blocks[min(blocks)], ir_utils.build_definitions(blocks)
        flags = {name: first.scope.redefine("$assigned", first.loc) for name in sorted(_maybe_unassigned(blocks))}

        def assign(value: Any, target: Any = None) -> Any:
            body.append(ir.Assign(value, target or first.scope.redefine("$guard", value.loc), value.loc))
            return body[-1].target

        for block in blocks.values():
            body: list[Any] = []
            for flag in flags.values() if block is first else ():
                assign(ir.Const(False, first.loc), flag)
            for step in block.body:
                target, value = (step.target, step.value) if isinstance(step, ir.Assign) else (None, None)
                for used in step.list_vars():
                    if used.name in flags and (used is not target or used in getattr(value, "list_vars", list)()):
                        require = assign(ir.Global("require", require_assigned, step.loc))
                        assign(ir.Expr.call(require, [flags[used.name]], (), step.loc))
                if isinstance(value, ir.Expr) and value.op == "call":
                    self.swap(state, step, assign)
                body.append(step)
                if target is not None and target.name in flags:
                    assign(ir.Const(True, step.loc), flags[target.name])
            block.body = body
        code._definitions = ir_utils.build_definitions(blocks)
        state.typingctx.refresh()  # so that it knows the functions just made
        return True

    def swap(self, state: Any, step: Any, assign: Any) -> None:
        code, function, call = state.func_ir, state.func_id.func, step.value
        called, kind = ir_utils.guard(ir_utils.get_definition, code, call.func), function.twin.state_class
        if getattr(called, "op", None) == "getattr" and called.attr == "_replace" and kind:
            assign(ir.Expr.call(assign(ir.Global("same", idioms.only(kind), step.loc)), [called.value], (), step.loc))
            changes, call.kws = dict(call.kws), ()
            call.args = [
                changes.pop(name, None) or assign(ir.Expr.getattr(called.value, name, step.loc))
                for name in kind._fields
            ]
            call.func, call.kws, called.attr = (
                assign(ir.Global("State", kind, step.loc)),
                [*changes.items()],
                kind._fields[0],
            )
            return
        called = _constant(code, called)
        swaps = {int: lambda: np.int64, float: lambda: np.float64, sum: function.checked_sum}
        swaps |= {tuple: lambda: idioms.tuple_maker(code, step.target.name, function.twin.state_length)}
        swaps |= {} if call.kws else {np.clip: lambda: idioms.clip}
        if callable(called) and called in swaps:
            call.func = assign(ir.Global(called.__name__, swaps[called](), step.loc))


def _constant(code: Any, definition: Any) -> Any:
    """The global, or the attribute of a module, that an expression stands for."""
    if getattr(definition, "op", None) == "getattr":
        module = _constant(code, ir_utils.guard(ir_utils.get_definition, code, definition.value))
        return getattr(module, definition.attr, None) if inspect.ismodule(module) else None
    return definition.value if isinstance(definition, ir.Global | ir.FreeVar) else None


def _maybe_unassigned(blocks: dict[int, Any]) -> set[str]:
    """The variables that some path from the start uses before it sets them."""
    uses, graph = analysis.compute_use_defs(blocks), analysis.compute_cfg_from_blocks(blocks)
    needed, before = dict(uses.usemap), None
    while needed != before:
        before = dict(needed)
        for label in blocks:
            later = set().union(*(needed[after] for after, _ in graph.successors(label)))
            needed[label] = needed[label] | later - uses.defmap[label]
    return needed[min(blocks)]
