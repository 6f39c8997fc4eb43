"""Sparing Numba the work that it would do twice, which is half of a first call's wait.

Numba optimizes each function and makes machine code for it, and then does both again in each of
its callers. So a *part*, which only kernels call, keeps its code as it was generated, for them to
link. The *whole* kernel is then optimized once.

Numba has no switch for this, so it takes overriding three methods that are not public. Under a
Numba without them, kernels are compiled in the usual way, which is only slower.
"""

import gc
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_OVERRIDDEN = "_optimize_functions", "_optimize_final_module", "_get_module_for_linking"


class _Whole(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._final_module.data_layout


class _Lean(_Whole):
    """With no references to count, one pass serves. Its loops gain nothing by being unrolled."""

    def _optimize_final_module(self) -> None:
        tuning = binding.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization = tuning.loop_interleaving = True
        tuning.loop_unrolling = tuning.slp_vectorization = False
        builder = binding.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _Part(_Whole):
    def _optimize_final_module(self) -> None:
        self._for_callers = self._final_module.clone()
        _relink(self._for_callers, "linkonce_odr")  # kept by a caller that does not inline it
        _relink(self._final_module, "available_externally")  # never turned into machine code

    def _get_module_for_linking(self) -> Any:
        return self._for_callers


def _relink(module: Any, linkage: str) -> None:
    for function in module.functions:
        if not function.is_declaration and function.linkage.name in ("external", "linkonce_odr"):
            function.linkage = linkage


class WholeCompiler(Compiler):
    def __init__(
        self,
        typing: Any,
        target: Any,
        library: Any,
        args: Any,
        returns: Any,
        flags: Any,
        *rest: Any,
    ) -> None:
        codegen = target.codegen()
        if hasattr(codegen, "_tm") and all(hasattr(JITCodeLibrary, name) for name in _OVERRIDDEN):
            library = self._library(flags)(codegen, "bayesridge")
            library.enable_object_caching()
        super().__init__(typing, target, library, args, returns, flags, *rest)

    def _library(self, flags: Any) -> type:
        # A callback's loop over rows takes several at once only if the series in it are unrolled.
        return _Lean if flags.no_cfunc_wrapper and not flags.nrt else _Whole

    def compile_extra(self, function: Any) -> Any:
        """Numba makes so many objects that Python would keep searching all of memory for cycles."""
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class PartCompiler(WholeCompiler):
    def _library(self, flags: Any) -> type:
        return _Part
