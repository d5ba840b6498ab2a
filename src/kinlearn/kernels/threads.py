"""Spreading a large batch over cores, without a thread pool that a fork could break."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numba

# About two milliseconds of multiplications; less does not repay starting a thread.
_WORTH_A_THREAD = 5_000_000


def in_parts(job: Callable[[int, int], object], size: int, work: float) -> None:
    """Call job(start, stop) on parts of range(size), at most NUMBA_NUM_THREADS at once.

    The job must not lean on BLAS, whose own threads would fight these for the cores.
    """
    parts = min(int(work // _WORTH_A_THREAD), size, int(numba.config.NUMBA_NUM_THREADS))
    if parts < 2:
        job(0, size)
        return
    first, *others = pairwise(size * part // parts for part in range(parts + 1))
    with ThreadPoolExecutor(parts - 1) as pool:
        running = [pool.submit(job, *part) for part in others]
        job(*first)
        for future in running:
            future.result()
