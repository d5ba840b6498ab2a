"""The one way that kinlearn compiles a function."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])

# Enough to vectorise sums. Full fastmath would also drop the checks for NaN and infinity.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile `function` on first use, and cache the result on disk if there is anywhere to.

    The cache notices edits to the kernel's own file only, so after editing a kernel that another
    file calls, delete the `__pycache__` folders.
    """
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # a read-only install and home folder
        return cast(Function, numba.njit(**_OPTIONS)(function))
