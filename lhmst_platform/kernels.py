"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Threads run kernels side by side, so none holds the GIL. The numpy error model keeps zero checks out of divisions.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: _Function) -> _Function:
    """Compile on the first call, and cache the machine code on disk."""
    return cast(_Function, numba.njit(cache=True, **_OPTIONS)(function))


def subkernel(function: _Function) -> _Function:
    """For a function that only kernels call. Leaving out its Python wrapper shortens the first run."""
    return cast(_Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))
