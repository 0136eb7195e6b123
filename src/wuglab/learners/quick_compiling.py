"""Optimising a kernel's helpers once, inside the kernel, which saves a third of compiling.

Numba optimises each helper and makes machine code for it, and then does both again in every caller.
Skipping that reaches into its private parts, so it is done only with versions that the tests have
passed on. With any other, helpers compile the usual way.
"""

from typing import Any

import numba

from wuglab.learners.quick_loading import CHECKED_NUMBAS


def _helper_options() -> dict[str, Any]:
    if numba.version_info.short not in CHECKED_NUMBAS:
        return {}
    from numba.core import codegen, compiler

    class OnlyForLinking(codegen.JITCodeLibrary):  # type: ignore[misc]
        def _optimize_final_module(self) -> None:
            pass

        def _finalize_final_module(self) -> None:
            self._finalize_dynamic_globals()
            self._finalized = True

    class HelperCompiler(compiler.Compiler):  # type: ignore[misc]
        def compile_extra(self, function: Any) -> Any:
            state = self.state
            state.library = OnlyForLinking(state.targetctx.codegen(), function.__qualname__)
            state.flags.no_compile = True
            result = super().compile_extra(function)
            # Callers find a helper by its entry point, for which any new built-in will do.
            key = list[None]().append
            result.target_context.insert_user_function(key, result.fndesc, [result.library])
            return result._replace(entry_point=key)

    return {"pipeline_class": HelperCompiler}


HELPER_OPTIONS = _helper_options()
