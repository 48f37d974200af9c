"""How every compiled kernel is built: cached on disk, free of the GIL, and without Python's division checks."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile with arithmetic exactly as written."""
    return cast(F, njit(nogil=True, cache=True, error_model="numpy")(function))


def vector_kernel(function: F) -> F:
    """Compile for finite values, with sums free to be reordered so that they use vector instructions."""
    return cast(F, njit(nogil=True, cache=True, error_model="numpy", fastmath=True)(function))
