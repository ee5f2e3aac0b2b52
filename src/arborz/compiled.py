"""The decorator of every compiled kernel."""

from collections.abc import Callable
from typing import TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code for later runs.

    There is no `fastmath`: it would let a galaxy's result depend on its place in a vectorised loop.
    """
    try:
        compiled = njit(nogil=True, error_model="numpy", cache=True)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        compiled = njit(nogil=True, error_model="numpy")(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A small helper of the kernels, compiled into each of them."""
    return cast(Function, njit(error_model="numpy", forceinline=True)(function))
