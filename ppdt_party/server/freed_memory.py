"""Giving a finished run's memory back to the system, which glibc would otherwise keep."""

import ctypes
import gc

_LIBC = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_LIBC, "malloc_trim")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from malloc.h
_REUSED_BYTES = 32 << 20  # the most that glibc allows for the second


def tune_heap() -> None:
    """Call this before any thread starts.

    glibc gives threads heaps of their own, and cannot trim the free end of any but the first. Each
    run has a new thread, so an idle daemon would keep tens of megabytes in each heap.

    During a run, glibc is told to keep freed arrays of some megabytes for the next ones. Otherwise
    the system would have to clear their pages again for every step of a computation.
    """
    if _IS_GLIBC:
        _LIBC.mallopt(_M_ARENA_MAX, 1)
        _LIBC.mallopt(_M_MMAP_THRESHOLD, _REUSED_BYTES)
        _LIBC.mallopt(_M_TRIM_THRESHOLD, 8 * _REUSED_BYTES)


def give_back() -> None:
    """A run's arrays are in reference cycles, which an idle daemon would never collect."""
    gc.collect()
    if _IS_GLIBC:
        _LIBC.malloc_trim(0)
