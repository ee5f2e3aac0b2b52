"""Whether a galaxy lies inside the training set, and if not, how far outside."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from arborz.arrays import Array
from arborz.compiled import kernel
from arborz.errors import require
from arborz.flags import Flags
from arborz.inputs import with_colours
from arborz.lanes import LANES, exp, greatest, load, multiply_add, spread, total
from arborz.mixture import Mixture
from arborz.photometry import Photometry

# The share of the training set that lies beyond each bound.
MAGNITUDE_TAIL = 0.002
COLOUR_TAIL = 0.005


@dataclass(frozen=True)
class Coverage:
    """The bounds of the training set."""

    brightest: float
    faintest: float
    most_surprising: float
    """The bound on `ColourDensity.surprise`."""

    def __post_init__(self) -> None:
        bounds = [self.brightest, self.faintest, self.most_surprising]
        require(np.isfinite(bounds).all(), "the bounds of the training set are not finite")

    @classmethod
    def fit(cls, inputs: Array, surprise: Array) -> Self:
        bright, faint = np.quantile(inputs[:, 0], [MAGNITUDE_TAIL, 1 - MAGNITUDE_TAIL])
        return cls(float(bright), float(faint), float(np.quantile(surprise, 1 - COLOUR_TAIL)))

    def judge(self, reference: Array, surprise: Array) -> tuple[Array, Array]:
        """Each galaxy's flags, and its doubt: 0 inside the training set, nearing 1 far outside."""
        fainter = np.maximum(reference - self.faintest, 0)
        brighter = np.maximum(self.brightest - reference, 0)
        stranger = np.maximum(surprise - self.most_surprising, 0)
        flags = (
            (fainter > 0) * Flags.FAINTER_THAN_TRAINING.value
            | (brighter > 0) * Flags.BRIGHTER_THAN_TRAINING.value
            | (stranger > 0) * Flags.UNUSUAL_COLOURS.value
        )
        distance = (
            fainter / FAINT_SCALE + brighter / BRIGHT_SCALE + np.log1p(stranger) / COLOUR_SCALE
        )
        return flags, distance / (1 + distance)


FAINT_SCALE, BRIGHT_SCALE, COLOUR_SCALE = 1.5, 6.0, 10.0


class ColourDensity:
    """The mixture's density of the colours at a given reference magnitude."""

    def __init__(self, mixture: Mixture, photometry: Photometry) -> None:
        n_bands, spare = len(photometry.bands), LANES - len(mixture.shares)
        covariances = with_colours(with_colours(mixture.covariances, photometry).mT, photometry)
        roots = np.linalg.cholesky(covariances[:, :n_bands, :n_bands])
        log_widths = np.log(roots.diagonal(axis1=1, axis2=2)).cumsum(axis=1)

        def by_lane(array: Array, padding: float = 0) -> Array:
            padded = np.concatenate([array, np.full((spare, *array.shape[1:]), padding)])
            return np.ascontiguousarray(np.moveaxis(padded, 0, -1), np.float32)

        self._means = by_lane(with_colours(mixture.means, photometry)[:, :n_bands])
        self._whitening = by_lane(np.linalg.inv(roots))
        self._log_shares = by_lane(np.log(mixture.shares)[:, None] - log_widths, -1e30)

    def surprise(self, inputs: Array) -> Array:
        """Minus the log of that density, up to a constant. inputs: (N, inputs) with no gaps."""
        inputs = np.ascontiguousarray(inputs, np.float32)
        return _surprise(inputs, self._means, self._whitening, self._log_shares)


@kernel
def _surprise(inputs: Array, means: Array, whitening: Array, log_shares: Array) -> Array:
    """One lane for each component. The first input alone, then all bands, give the two densities."""
    n_bands, surprise = len(means), np.zeros(len(inputs))
    for i in range(len(inputs)):
        squares = spread(0.0)
        for d in range(n_bands):
            normal = spread(0.0)
            for e in range(d + 1):
                offset = spread(inputs[i, e]) - load(means, e * LANES)
                normal = multiply_add(offset, load(whitening, (d * n_bands + e) * LANES), normal)
            squares = multiply_add(normal, normal, squares)
            sign = (d == 0) - (d == n_bands - 1)
            if sign != 0:
                terms = load(log_shares, d * LANES) - squares * spread(0.5)
                top = greatest(terms)
                surprise[i] += sign * (top + math.log(total(exp(terms - spread(top)))))
    return surprise
