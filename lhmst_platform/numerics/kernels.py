"""The one way that kernels are compiled."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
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
    try:
        return cast(_Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # numba can write neither beside the code nor in a home
        numba.config.CACHE_DIR = folder = _private_folder()  # type: ignore[attr-defined]
        return cast(_Function, numba.njit(cache=bool(folder), **_OPTIONS)(function))


def _private_folder() -> str:
    """Cached code is run, so a folder that anyone else could write to is not used."""
    with suppress(OSError):
        folder = Path(tempfile.gettempdir(), f"lhmst-kernels-{os.getuid()}")
        folder.mkdir(0o700, exist_ok=True)
        if (status := folder.lstat()).st_uid == os.getuid() and not status.st_mode & 0o077:
            return str(folder)
    return ""


def is_cached(function: Any) -> bool:
    """Whether some version of this kernel has been compiled since the install."""
    folder = function.stats.cache_path
    return folder is not None and any(Path(folder).glob(f"*.{function.__name__}-*.nbi"))


def subkernel(function: _Function) -> _Function:
    """For a function that only kernels call. Leaving out its Python wrapper shortens the first run."""
    return cast(_Function, numba.njit(**_SUBKERNEL_OPTIONS)(function))


def intrinsic(generator: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that writes LLVM code. Kernels call it without its first argument, which mypy cannot know."""
    return numba.extending.intrinsic(generator)
