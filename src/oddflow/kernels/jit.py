"""The one way that oddflow compiles a function."""

import functools
import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Without numba's runtime a kernel cannot allocate, and threads do not fight over reference counts.
_OPTIONS = {"nogil": True, "fastmath": False, "error_model": "numpy", "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile on first use, with a cache on disk. The caller allocates every array."""
    compile_with = functools.partial(numba.njit, function, no_cfunc_wrapper=True, **_OPTIONS)
    try:
        return cast(Function, compile_with(cache=True))
    except RuntimeError:  # Nowhere to write a cache: compile in each process.
        return cast(Function, compile_with())


def specialized(compiled: Function, *arguments: object) -> Function:
    """Give a kernel for arguments of exactly these types, which it then takes on trust.

    Working out the types of nested tuples on each call takes longer than a small search.
    """
    return cast(Function, cast(Any, compiled).compile(tuple(map(numba.typeof, arguments))))


def inlined(function: Function) -> Function:
    """Compile a step that only kernels call, and that becomes part of them."""
    wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(forceinline=True, **wrappers, **_OPTIONS)(function))


def start_without_blas() -> None:
    """For a program that needs no SciPy: spare it the 0.1 s in which numba looks for its BLAS.

    numba would use that only for `np.correlate` and `np.convolve`.
    """
    if (blas := "scipy.linalg.cython_blas") not in sys.modules:
        sys.modules[blas] = None  # type: ignore[assignment]
        with suppress(ImportError):
            import_module("numba.np.arraymath")
        del sys.modules[blas]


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
