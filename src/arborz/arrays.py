"""The array type of the annotations, and the check that stored arrays pass before use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from arborz.errors import require

Array = NDArray[Any]


def check_array(name: str, array: Array, dtype: type, *shape: int | None) -> None:
    """Kernels do not check bounds, so a stored array must be just as they expect it.

    A length of None in `shape` matches any length.
    """
    require(
        isinstance(array, np.ndarray)
        and array.dtype == dtype
        and array.ndim == len(shape)
        and array.flags.c_contiguous
        and all(wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True))
        and (array.dtype.kind != "f" or np.isfinite(array).all()),
        f"the array {name} has the wrong type, shape or values",
    )
