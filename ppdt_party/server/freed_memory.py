"""Giving a finished run's memory back to the system, which glibc would otherwise keep."""

import ctypes
import gc

_LIBC = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_LIBC, "malloc_trim")
_M_ARENA_MAX = -8  # from malloc.h


def use_one_heap() -> None:
    """Call this before any thread starts.

    glibc gives threads heaps of their own, and cannot trim the free end of any but the first. Each
    run has a new thread, so an idle daemon would keep tens of megabytes in each heap.
    """
    if _IS_GLIBC:
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def give_back() -> None:
    """A run's arrays are in reference cycles, which an idle daemon would never collect."""
    gc.collect()
    if _IS_GLIBC:
        _LIBC.malloc_trim(0)
