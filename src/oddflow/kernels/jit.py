"""The one way that oddflow compiles a function."""

import functools
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Without numba's runtime a kernel cannot allocate, and threads do not fight over reference counts.
_OPTIONS = {"nogil": True, "fastmath": False, "error_model": "numpy", "_nrt": False}


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """numba's cache, without first importing its whole compiler, which costs 0.2 s a command.

    A kernel that allocates nothing needs none of it. This is why numba's version is capped.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Function) -> Function:
    """Compile on first use, with a cache on disk. The caller allocates every array."""
    compiled = numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # Nowhere to write a cache: compile in each process.
        compiled._cache = _KernelCache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile a step that only kernels call, and that becomes part of them."""
    wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(forceinline=True, **wrappers, **_OPTIONS)(function))


@functools.cache
def _announce() -> None:
    logging.getLogger("oddflow").warning("Compiling oddflow for this machine: a few seconds, once.")


class _CompileListener(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("oddflow."):
            _announce()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileListener())
