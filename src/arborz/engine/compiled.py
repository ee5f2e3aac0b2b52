"""The decorators of all compiled code."""

from collections.abc import Callable
from contextlib import suppress
from typing import cast

from numba import njit

from arborz.engine.fingerprint import note_source
from arborz.engine.kernel_cache import KernelCache


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code for later runs.

    There is no `fastmath`: it would let a galaxy's result depend on its place in a vectorised loop.
    """
    note_source(function)
    compiled = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # neither the package's folder nor the user's cache can be written
        compiled._cache = KernelCache(compiled, function)
    return cast(Function, compiled)


def inlined[Function: Callable[..., object]](function: Function) -> Function:
    """Make a small helper of the kernels, which is compiled into each of them."""
    note_source(function)
    return cast(Function, njit(error_model="numpy", forceinline=True)(function))
