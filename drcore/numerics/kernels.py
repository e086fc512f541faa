"""How hot loops are compiled. All are cached on disk and release the GIL.

A kernel that Python calls fills its caller's arrays, and returns numbers at most. To hand back an
array numba runs Python code, where a pending Ctrl-C ends in a SystemError or a segmentation fault.
"""

from collections.abc import Callable
from typing import Any, cast

import numba

# LLVM's fast-math flags, without those that assume there are no NaNs or infinities.
_REORDERING = {"contract", "reassoc", "nsz", "arcp"}


def _compile[Function: Callable[..., Any]](
    function: Function, fastmath_flags: set[str], allocates: bool = True
) -> Function:
    jit = numba.njit(
        cache=True,
        nogil=True,
        error_model="numpy",
        fastmath=fastmath_flags or False,
        # Unless it is inlined, a fast-math function that a kernel calls rounds one way when it
        # has just been compiled, and another way when it is loaded from the cache.
        forceinline=bool(fastmath_flags),
        _nrt=allocates,
    )
    return cast(Function, jit(function))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that computes exactly what is written."""
    return _compile(function, set())


def fused_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that may fuse a multiplication with an addition."""
    return _compile(function, {"contract"})


def vector_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that may reorder its sums, which lets them run in vector registers."""
    return _compile(function, _REORDERING)


def small_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A `vector_kernel` that allocates nothing, and so need not count references to its
    arrays. Threads that share arrays would otherwise fight over those counts."""
    return _compile(function, _REORDERING, allocates=False)
