"""How every compiled kernel is built: cached on disk, free of the GIL, and without Python's division checks."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit

F = TypeVar("F", bound=Callable[..., Any])

# The Taylor series of 2^x, highest power first; on [-0.5, 0.5] it is as exact as a float32.
_EXP2_SERIES = tuple(np.float32(np.log(2) ** power / np.prod(np.arange(1, power + 1))) for power in range(6, -1, -1))


def kernel(function: F) -> F:
    """Compile with arithmetic exactly as written."""
    return cast(F, njit(nogil=True, cache=True, error_model="numpy")(function))


def vector_kernel(function: F) -> F:
    """Compile for finite values, with sums free to be reordered so that they use vector instructions."""
    return cast(F, njit(nogil=True, cache=True, error_model="numpy", fastmath=True)(function))


@vector_kernel
def exp2(x: np.float32) -> np.float32:
    """2^x for x ≤ 0. Unlike a call to the maths library, this vectorises."""
    x = max(x, np.float32(-60))
    whole = np.floor(x + np.float32(0.5))
    series = np.float32(0)
    for coefficient in _EXP2_SERIES:
        series = series * (x - whole) + coefficient
    return np.float32(series * np.int32((np.int32(whole) + 127) << 23).view(np.float32))
