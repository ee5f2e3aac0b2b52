"""Broadening the PDFs of galaxies that lie outside the training set."""

import numpy as np

from arborz.engine.arrays import Array
from arborz.engine.compiled import inlined, kernel
from arborz.engine.lanes import (
    LANES,
    exp,
    larger,
    load,
    multiply_add,
    precise_log,
    round_up,
    spread,
    store,
    total,
)
from arborz.grid import Grid

TILT_STEPS, MEAN_TOLERANCE = 12, 1e-4  # the last as a share of the grid


def widen(
    pdf: Array, rows: Array, powers: Array, flat_shares: Array, grid: Grid, keep_means: bool
) -> None:
    """Raise some PDFs to a power below 1, and spread a share of each over the grid, in place.

    Both drag the mean toward the middle of the grid. With `keep_means` the result is multiplied by
    the exp(-t z) that brings the mean back, which is the least change that does so.
    """
    cells, places = np.zeros((2, round_up(grid.nzbins)), np.float32)
    cells[: grid.nzbins] = np.diff(grid.cell_edges)
    places[: grid.nzbins] = np.linspace(0, 1, grid.nzbins)
    _widen(pdf, rows, powers, flat_shares, cells, places, float(cells.sum()), keep_means)


@kernel
def _widen(
    pdf: Array,
    rows: Array,
    powers: Array,
    flat_shares: Array,
    cells: Array,
    places: Array,
    width: float,
    keep_means: bool,
) -> None:
    """The grid's `cells` add up to `width`, and `places` run from 0 to 1 along it."""
    n_points = pdf.shape[1]
    density, factors = np.zeros(len(cells), np.float32), np.ones(len(cells), np.float32)
    for i in range(len(rows)):
        row, moment, area = pdf[rows[i]], spread(0.0), spread(0.0)
        for j in range(n_points):
            density[j] = row[j]
        for j in range(0, len(cells), LANES):
            before = load(density, j)
            moment = multiply_add(before * load(cells, j), load(places, j), moment)
            broad = exp(precise_log(larger(before, spread(1e-30))) * spread(powers[i]))
            store(density, j, broad)
            area = multiply_add(broad, load(cells, j), area)
        scale, flat = spread((1 - flat_shares[i]) / total(area)), spread(flat_shares[i] / width)
        for j in range(0, len(cells), LANES):
            store(density, j, multiply_add(load(density, j), scale, flat))
        whole = _tilt(density, total(moment), cells, places, factors) if keep_means else 1.0
        for j in range(n_points):
            row[j] = density[j] * factors[j] / np.float32(whole)


@inlined
def _tilt(density: Array, mean: float, cells: Array, places: Array, factors: Array) -> float:
    """Fill `factors` with the exp(-t z) that gives this mean, and return the area that it leaves.

    This is Newton's method on t, whose first two derivatives are the mean and the variance.
    """
    tilt, area = 0.0, 1.0
    for _ in range(TILT_STEPS):
        sums = first = second = spread(0.0)
        for j in range(0, len(cells), LANES):
            place = load(places, j)
            # The exponent is measured from the end where it is greatest.
            factor = exp(spread(min(tilt, 0.0)) - spread(tilt) * place)
            store(factors, j, factor)
            mass, offset = load(density, j) * load(cells, j) * factor, place - spread(mean)
            sums, first = sums + mass, multiply_add(mass, offset, first)
            second = multiply_add(mass * offset, offset, second)
        area = total(sums)
        miss = total(first) / area
        if abs(miss) < MEAN_TOLERANCE:
            break
        step = miss / max(total(second) / area - miss**2, 1e-9)
        reach = 3 + abs(tilt) / 2
        tilt = min(max(tilt + min(max(step, -reach), reach), -30.0), 30.0)
    return area
