"""A smooth first guess at each galaxy's bin probabilities, which the trees then correct.

Trees make steps, and need many to follow a redshift that slides with colour. A Gaussian mixture
over the inputs and the redshift together follows that slide at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from arborz.arrays import Array, check_array
from arborz.compiled import inlined, kernel
from arborz.errors import require
from arborz.lanes import LANES, aligned_zeros, larger, load, multiply_add, spread, store
from arborz.mixture.fitting import fit_mixture, refine
from arborz.mixture.gaussians import (
    STEP,
    Mixture,
    Packed,
    memberships,
    standard_scores,
    whitening_at,
)
from arborz.redshift_bins import RedshiftBins

# Mixtures from coarse to fine are pooled, so that none has to have just the right size.
# Galaxies for each free parameter, and the most components.
MEMBERS = ((8.0, 48), (4.0, 80), (2.75, 128))
FIT_ROWS = 40_000
FIT_STEPS, REFIT_STEPS = 30, 6

TRUST = 0.75  # the guess's share in the starting score; the N(z) has the rest
FLOOR = 0.01  # times the N(z), added to the guess so that the trees can overrule it
LEAST_MEMBERSHIP = 2e-3
BELL_HEIGHT = 0.4 / 33.0**16  # gives `_add_bell` unit area


def fit_members(points: Array, weights: Array, rng: np.random.Generator) -> list[Mixture]:
    """Mixtures over `points`, (N, inputs + 1), whose last column is the redshift."""
    points, weights = points[:FIT_ROWS], weights[:FIT_ROWS]
    parameters = (points.shape[1] + 1) * (points.shape[1] + 2) / 2
    members = []
    for rows_each, most in MEMBERS:
        size = np.clip(weights.sum() / (rows_each * parameters), 1, most)
        n_components = round(size) if size < LANES else LANES * round(size / LANES)
        members.append(fit_mixture(points, weights, n_components, FIT_STEPS, rng))
    return members


def refit_member(member: Mixture, points: Array, weights: Array) -> Mixture:
    return refine(member, points, weights, REFIT_STEPS)


def width_in_bins(mixture: Mixture, bins: RedshiftBins) -> float:
    """The median width in redshift of a component at fixed inputs, in units of the local bin."""
    widths = np.linalg.cholesky(mixture.covariances)[:, -1, -1]
    widths /= np.diff(bins.edges)[bins.index(mixture.means[:, -1])]
    return float(np.quantile(widths, 0.5, weights=mixture.shares, method="inverted_cdf"))


@dataclass(frozen=True)
class FirstGuess:
    mixture: Mixture
    """Over the inputs, then the redshift."""
    centres: Array
    """Shape (bins,), a multiple of 64."""
    densities: Array
    """Shape (bins,): the training N(z), as a density."""

    def __post_init__(self) -> None:
        check_array("centres", self.centres, np.float32, None)
        check_array("densities", self.densities, np.float32, len(self.centres))
        require(
            len(self.centres) % (4 * LANES) == 0 and (self.densities > 0).all(), "a bad first guess"
        )

    @classmethod
    def pool(cls, members: Sequence[Mixture], bins: RedshiftBins) -> Self:
        centres, densities = (
            (bins.edges[1:] + bins.edges[:-1]) / 2,
            bins.shares / np.diff(bins.edges),
        )
        return cls(Mixture.pool(members), centres.astype(np.float32), densities.astype(np.float32))

    def scores(self, inputs: Array) -> Array:
        """Shape (N, bins), float32: the log of each bin's probability over its share of N(z)."""
        ratios = aligned_zeros((len(inputs), len(self.centres)))
        inputs = np.ascontiguousarray(inputs, np.float32)
        _density_ratios(inputs, self._packed, self.centres, self.densities, ratios)
        np.log(ratios, out=ratios)
        ratios *= np.float32(TRUST)
        return ratios

    @cached_property
    def _packed(self) -> Packed:
        return self.mixture.packed()


@kernel
def _density_ratios(
    inputs: Array, mixture: Packed, centres: Array, densities: Array, ratios: Array
) -> None:
    n_inputs, n_bins, n_components = inputs.shape[1], len(centres), mixture.means.shape[1]
    shares, chosen = np.empty(n_components, np.float32), np.empty(n_components, np.uintp)
    # A component's standard score in redshift is its intercept plus its slope times the redshift.
    intercepts, slopes = np.empty(n_components, np.float32), np.empty(n_components, np.float32)
    for c in range(n_components):
        slopes[c] = mixture.whitening[c // STEP, -1, c % STEP]
    for i in range(len(inputs)):
        memberships(inputs, i, mixture, n_inputs, shares)
        for first in range(0, n_components, STEP):
            at = whitening_at(mixture, first, n_inputs)
            a, b = standard_scores(inputs, i, mixture.whitening, at, n_inputs)
            store(intercepts, first, a)
            store(intercepts, first + LANES, b)
        count = 0
        for c in range(n_components):
            chosen[np.uintp(count)] = c
            count += shares[c] > LEAST_MEMBERSHIP

        for k in range(0, n_bins, 4 * LANES):
            a = b = e = f = spread(0.0)
            for j in range(count):
                slope, intercept = slopes[chosen[j]], spread(intercepts[chosen[j]])
                height = spread(shares[chosen[j]] * slope)
                a = _add_bell(a, load(centres, k), spread(slope), intercept, height)
                b = _add_bell(b, load(centres, k + LANES), spread(slope), intercept, height)
                e = _add_bell(e, load(centres, k + 2 * LANES), spread(slope), intercept, height)
                f = _add_bell(f, load(centres, k + 3 * LANES), spread(slope), intercept, height)
            for part, density in enumerate((a, b, e, f)):
                at = k + part * LANES
                ratio = density * spread(BELL_HEIGHT) / load(densities, at)
                store(ratios, i * n_bins + at, ratio + spread(FLOOR))


@inlined
def _add_bell(sums: Any, z: Any, slope: Any, intercept: Any, height: Any) -> Any:
    """(33 - s^2)^16 is all but a Gaussian in the standard score s, for a third of the work."""
    score = multiply_add(z, slope, intercept)
    bell = larger(spread(33.0) - score * score, spread(1.0))
    for _ in range(4):
        bell = bell * bell
    return multiply_add(bell, height, sums)
