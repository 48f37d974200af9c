"""Spreads work over the cores with plain threads.

The kernels release the GIL. Numba's own thread pool is avoided: its portable backend aborts the
process when two jobs use it at once.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import TypeVar

from loky import cpu_count
from threadpoolctl import threadpool_limits

from napari_strata.core.progress import checkpoint

T = TypeVar("T")
R = TypeVar("R")

_in_pool: ContextVar[bool] = ContextVar("strata_in_pool", default=False)


def thread_count() -> int:
    """Every core, unless ``OMP_NUM_THREADS`` sets a limit, as it does for NumPy and torch."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(limit), 1) if limit.isdigit() else int(cpu_count())


def parallel_map(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Results in the order of the items. A nested call stays on its thread: the cores are taken."""

    def run(item: T) -> R:
        checkpoint()
        return function(item)

    def run_in_pool(item: T) -> R:
        _in_pool.set(True)
        return run(item)

    if _in_pool.get() or len(items) < 2:
        yield from map(run, items)
        return
    context = copy_context()
    pool = ThreadPoolExecutor(thread_count(), thread_name_prefix="strata")
    try:
        yield from pool.map(lambda item: context.copy().run(run_in_pool, item), items)
    finally:
        pool.shutdown(cancel_futures=True)


def over_rows(kernel: Callable[[int, int], R], rows: int, chunk: int) -> list[R]:
    """Run ``kernel(start, stop)`` over all rows. Fixed chunks keep results independent of the thread count."""
    return list(parallel_map(lambda start: kernel(start, min(start + chunk, rows)), range(0, rows, chunk)))


# Decorates every analysis: BLAS's idle threads spin on the cores that ours need, and change its rounding.
serial_blas = threadpool_limits.wrap(1, "blas")
