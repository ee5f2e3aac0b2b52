"""From the scores of the redshift bins to their probabilities."""

import numpy as np

from arborz.engine.arrays import Array
from arborz.engine.compiled import kernel
from arborz.engine.lanes import (
    LANES,
    exp,
    greatest,
    larger,
    load,
    multiply_add,
    spread,
    store,
    total,
)


def softmax(
    P: Array,
    baseline: Array,
    scales: float | Array = 1.0,
    shift: Array | None = None,
    amounts: float | Array = 0.0,
) -> None:
    """Replace each row of P by the softmax of `baseline` + scale times row + amount times `shift`.

    Parameters
    ----------
    P : ndarray of float32, shape (N, bins)
        The scores. The number of bins is a multiple of 16.
    baseline, shift : ndarray of float32, shape (bins,)
    scales, amounts : float, or ndarray of shape (N,)
    """
    by_row = np.empty((2, len(P)), np.float32)
    by_row[0], by_row[1] = scales, amounts
    _softmax(P, baseline, by_row[0], np.zeros_like(baseline) if shift is None else shift, by_row[1])


@kernel
def _softmax(P: Array, baseline: Array, scales: Array, shift: Array, amounts: Array) -> None:
    n_bins = P.shape[1]
    for i in range(len(P)):
        at, top, sums = i * n_bins, spread(-1e30), spread(0.0)
        scale, amount = spread(scales[i]), spread(amounts[i])
        for k in range(0, n_bins, LANES):
            offset = multiply_add(load(shift, k), amount, load(baseline, k))
            score = multiply_add(load(P, at + k), scale, offset)
            store(P, at + k, score)
            top = larger(top, score)
        top = spread(greatest(top))
        for k in range(0, n_bins, LANES):
            store(P, at + k, exp(load(P, at + k) - top))
            sums = sums + load(P, at + k)
        inverse = spread(1 / total(sums))
        for k in range(0, n_bins, LANES):
            store(P, at + k, load(P, at + k) * inverse)
