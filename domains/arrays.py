"""Array types and the decorators for compiled loops, shared by every package."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

import domains.source  # noqa: F401 - to digest the files now, as kernels' constants are loaded

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.signedinteger[Any]]
# A structured array, and one element of it. Compiled code reads their fields as attributes.
Records = NDArray[Any]
Record = Any


OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
KERNEL_OPTIONS = OPTIONS | {"_nrt": False, "forceinline": True}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that allocates no array, on first use, and keep the result on disk.

    It is inlined and counts no references, so handing it a tuple of arrays is free. As in NumPy,
    dividing by zero raises nothing.
    """
    from domains.kernel_cache import cached_njit

    return cast(Function, cached_njit(function, nogil=True, **KERNEL_OPTIONS))


def allocating[Function: Callable[..., Any]](function: Function) -> Function:
    """A compiled function that may make arrays. It counts references, so calls to it cost more."""
    from domains.kernel_cache import cached_njit

    return cast(Function, cached_njit(function, nogil=True, **OPTIONS))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that is pasted into the kernels that call it, and so may return a slice."""
    import numba

    return cast(Function, numba.njit(inline="always")(function))


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """A `kernel` to other kernels, and a plain function to Python.

    It compiles far sooner, since no code is made to unpack its arguments from Python's objects.
    """
    from numba.extending import register_jitable

    return cast(Function, register_jitable(**KERNEL_OPTIONS)(function))


def bound[Function: Callable[..., Any]](kernel: Function, *example: object) -> Function:
    """A kernel for arguments of these types alone. Finding those takes most of a short call."""
    import numba

    return cast(Function, cast(Any, kernel).compile(tuple(map(numba.typeof, example))))
