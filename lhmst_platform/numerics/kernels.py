"""The one way that kernels are compiled."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numba.extending

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Threads run kernels side by side, so none holds the GIL. The numpy error model keeps zero checks out of divisions.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_SUBKERNEL_OPTIONS: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}


def kernel(function: _Function) -> _Function:
    """Compile on the first call, and cache the machine code on disk."""
    return cast(_Function, numba.njit(cache=True, **_OPTIONS)(function))


def is_cached(function: Any) -> bool:
    """Whether some version of this kernel has been compiled since the install."""
    return any(Path(function.stats.cache_path).glob(f"*.{function.__name__}-*.nbi"))


def subkernel(function: _Function) -> _Function:
    """For a function that only kernels call. Leaving out its Python wrapper shortens the first run."""
    return cast(_Function, numba.njit(**_SUBKERNEL_OPTIONS)(function))


def intrinsic(generator: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that writes LLVM code. Kernels call it without its first argument, which mypy cannot know."""
    return numba.extending.intrinsic(generator)
