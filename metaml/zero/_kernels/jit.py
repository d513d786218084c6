"""Decorators that compile and cache kernels. Without numba, calling a kernel raises ImportError."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

try:
    import numba
    from numba.extending import register_jitable
except ImportError:
    HAS_NUMBA = False
else:
    HAS_NUMBA = True

# Kernels allocate nothing, so reference counting (_nrt) would only slow them down.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_SOURCE_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:12]


def _raise_missing_numba(*_: Any) -> NoReturn:
    raise ImportError("metaml.zero requires numba. Install metaml with its `zero` extra.")


def compile_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls, on first use, and cache it on disk."""
    if not HAS_NUMBA:
        return _raise_missing_numba
    # numba's cache ignores changes to callees in other files, so add their hash to its key.
    function.__qualname__ += f"_{_SOURCE_DIGEST}"
    try:
        return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # No cache directory is writable, so compile in every process.
        return numba.njit(nogil=True, **_OPTIONS)(function)


def compile_subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call."""
    return register_jitable(**_OPTIONS)(function) if HAS_NUMBA else function


def compile_simd_subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a subroutine whose sums may be reordered, which lets them use SIMD."""
    return register_jitable(fastmath={"reassoc"}, **_OPTIONS)(function) if HAS_NUMBA else function
