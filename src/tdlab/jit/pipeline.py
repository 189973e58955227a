"""A shorter way through Numba's compiler, for the engine's many small functions that are only ever inlined."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from numba.core import codegen, compiler, lowering, typed_passes, untyped_passes
from numba.core.compiler_machinery import register_pass


class _Inlined(codegen.JITCodeLibrary):
    """It is neither optimised nor made into machine code, and its callees are linked in only at the end."""

    _final_module: Any
    codegen = property(lambda self: SimpleNamespace(set_env=lambda name, env: None))

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    def _get_module_for_linking(self) -> Any:
        if self._shared_module is None:
            own, libraries = self._final_module, dict.fromkeys(self._callees({self}))
            self._final_module = merged = own.clone()
            for library in sorted(libraries, key=lambda each: not isinstance(each, _Inlined)):
                is_inlined = isinstance(library, _Inlined)
                merged.link_in(library._final_module if is_inlined else library._get_module_for_linking(), True)
            super()._get_module_for_linking()
            self._final_module = own
        return self._shared_module

    def _callees(self, seen: set[Any]) -> Iterator[Any]:
        for library in self._linking_libraries:
            if library not in seen:
                seen.add(library)
                yield library
                if isinstance(library, _Inlined):
                    yield from library._callees(seen)


class _Lower(lowering.Lower):
    """Parts hold no counted references, and Numba would search each of them for some at every use."""

    def incref(self, kind: Any, value: Any) -> None:
        if self._is_counted(kind):
            super().incref(kind, value)

    def delvar(self, name: str) -> None:
        if self._is_counted(self.typeof(name)):
            super().delvar(name)

    def decref(self, kind: Any, value: Any) -> None:
        if self._is_counted(kind):
            super().decref(kind, value)

    def _is_counted(self, kind: Any) -> bool:
        if kind not in _counted:
            _counted[kind] = self.context.data_model_manager[kind].contains_nrt_meminfo()
        return _counted[kind]


_counted: dict[Any, bool] = {}


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "tdlab_lowering"
    lowering_class = property(lambda self: _Lower)


_NEEDED = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    untyped_passes.DeadBranchPrune,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.IRLegalization,
    typed_passes.AnnotateTypes,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class OnlyInlined(compiler.CompilerBase):
    """With all of Numba's passes, as users' code may need any."""

    def define_pipelines(self) -> Any:
        self.state.library = _Inlined(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return [compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)]


class ForInlining(OnlyInlined):
    """For parts."""

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        usual = typed_passes.NativeLowering
        pipeline.passes = [
            (_Lowering if step is usual else step, name) for step, name in pipeline.passes if step in _NEEDED
        ]
        pipeline._ENFORCING = False  # it would analyse the function anew after every pass
        pipeline.finalize()
        return [pipeline]
