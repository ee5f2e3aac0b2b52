"""Finding the best cut of one leaf, from histograms of its galaxies' statistics.

A galaxy's statistics are one vector of 16 floats: the gradients of up to seven outputs, a zero,
their hessians, and the galaxy's weight, by which the gradients and hessians are already multiplied.
A leaf's score is the sum over the outputs of G^2 / (H + penalty).
"""

from typing import Any

import numpy as np

from arborz.arrays import Array
from arborz.compiled import inlined, kernel
from arborz.lanes import LANES, high_halves, lane, load, low_halves, spread, store, total
from arborz.trees.binning import GROUP

OUTPUTS = 7
HESSIANS = 8  # the lane of the first hessian
WEIGHT = 15


@kernel
def best_cut(
    levels: Array,
    statistics: Array,
    rows: Array,
    groups: Array,
    min_weight: float,
    penalty: float,
    histogram: Array,
) -> tuple[float, int, int]:
    """The gain in score, the feature and the level of the best cut; the gain is 0 if there is none.

    levels: (groups, N, GROUP). statistics: (N, 16). rows: the leaf's galaxies. groups: the groups
    of features to try. histogram: (GROUP, levels, 16) zeros, which are zeros again on return.
    """
    n_levels, zero = histogram.shape[1], spread(0.0)
    least, damping = np.float32(min_weight), spread(max(penalty, 1e-12))
    whole = zero
    for row in rows:
        whole = whole + load(statistics, row * LANES)
    unsplit = _score(whole, zero, damping)
    # The margin keeps rounding errors from splitting a leaf whose galaxies all agree.
    best, best_feature, best_level = unsplit * np.float32(1.00001), -1, 0
    most = lane(whole, WEIGHT) * np.float32(1.000001) - least
    if most < least:
        return 0.0, -1, 0

    for group in groups:
        _fill(levels[group], statistics, rows, histogram)
        for member in range(GROUP):
            left = zero
            for level in range(n_levels):
                position = (member * n_levels + level) * LANES
                left = left + load(histogram, position)
                store(histogram, position, zero)
                weight = lane(left, WEIGHT)
                if least <= weight <= most:
                    score = _score(left, whole - left, damping)
                    if score > best:
                        best, best_feature, best_level = score, group * GROUP + member, level
    return (float(best - unsplit) if best_feature >= 0 else 0.0), best_feature, best_level


@inlined
def _fill(levels: Array, statistics: Array, rows: Array, histogram: Array) -> None:
    n_levels = histogram.shape[1]
    for row in rows:
        vector = load(statistics, row * LANES)
        for member in range(GROUP):
            position = (member * n_levels + levels[row, member]) * LANES
            store(histogram, position, load(histogram, position) + vector)


@inlined
def _score(left: Any, right: Any, damping: Any) -> Any:
    gradients = low_halves(left, right)
    return total(gradients * gradients / (high_halves(left, right) + damping))
