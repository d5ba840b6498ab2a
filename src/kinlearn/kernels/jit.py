"""The one way that kinlearn compiles a function."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., object])

# Enough to vectorise sums. Full fastmath would also drop the checks for NaN and infinity.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
_NO_PYTHON = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile `function` on first use, and cache the result on disk if there is anywhere to.

    The cache notices edits to the kernel's own file only, so after editing a kernel that another
    file calls, delete the `__pycache__` folders.
    """
    return _cached(function, counts_references=True)


def lean_kernel(function: Function) -> Function:
    """A `kernel` that neither makes an array nor returns one, and so need count no references.

    Each array that it takes then costs less, which shows in a call on a single request.
    """
    return _cached(function, counts_references=False)


def _cached(function: Function, counts_references: bool) -> Function:
    compiled = numba.njit(**_OPTIONS, no_cfunc_wrapper=True, _nrt=counts_references)(function)
    with suppress(RuntimeError):  # a read-only install and home folder
        compiled._cache = _ForgivingCache(function)
    return cast(Function, compiled)


def formula(function: Function) -> Function:
    """Leave `function` as it is for Python and arrays, and let kernels call it too."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def part(function: Function) -> Function:
    """Compile a piece that only kernels call, and that neither makes an array nor returns one.

    It has no wrapper for Python and counts no references, so it compiles and runs faster. Tests
    call its `py_func`.
    """
    return cast(Function, numba.njit(**_OPTIONS, **_NO_PYTHON, _nrt=False)(function))


class _Announcer(event.Listener):  # type: ignore[misc]
    """Tells a terminal, once, why it is being kept waiting."""

    told = False

    def on_start(self, compiling: Any) -> None:
        ours = str(compiling.data["dispatcher"].py_func.__module__).startswith("kinlearn.")
        if ours and not self.told and sys.stderr is not None and sys.stderr.isatty():
            self.told = True
            print("kinlearn: compiling for this machine, on first use only...", file=sys.stderr)

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """A crash or a full disk can leave the cache's files cut short. That costs a compilation."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling damaged bytes can raise almost anything
            try:
                self.flush()
            except OSError:
                self.disable()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)
