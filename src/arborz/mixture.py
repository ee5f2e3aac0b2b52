"""A Gaussian mixture over the training photometry, from which missing bands are drawn."""

import math
import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

from arborz.arrays import Array, check_array
from arborz.compiled import inlined, kernel
from arborz.errors import require

COMPONENTS = 16
FIT_ROWS = 5000
ROWS_PER_COMPONENT = 100


@dataclass(frozen=True)
class Mixture:
    shares: Array
    """Shape (components,)."""
    means: Array
    """Shape (components, values)."""
    covariances: Array
    """Shape (components, values, values)."""

    def __post_init__(self) -> None:
        check_array("means", self.means, np.float64, None, None)
        n_components, n_values = self.means.shape
        check_array("shares", self.shares, np.float64, n_components)
        check_array("covariances", self.covariances, np.float64, n_components, n_values, n_values)
        require(0 < n_components <= COMPONENTS and (self.shares > 0).all(), "bad mixture shares")
        np.linalg.cholesky(self.covariances)  # raises unless they are positive definite

    @classmethod
    def fit(cls, values: Array, n_bands: int, seed: int) -> Self:
        """Fit to shuffled `values`, gaps and all: fit, draw the gaps afresh, and fit again."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import GaussianMixture

        medians, values = np.nanmedian(values, axis=0), values[:FIT_ROWS]
        # At first a missing band has the usual colour, and any other missing value is the median.
        guess = np.tile(medians, (len(values), 1))
        guess[:, :n_bands] += np.nanmean((values - medians)[:, :n_bands], axis=1, keepdims=True)
        rng = np.random.default_rng(seed)
        filled = np.where(np.isnan(values), guess + rng.normal(0, 0.3, values.shape), values)
        n_components = min(COMPONENTS, max(len(values) // ROWS_PER_COMPONENT, 1))
        fitter = GaussianMixture(
            n_components, reg_covar=1e-4, max_iter=2, warm_start=True, random_state=seed
        )
        for _ in range(15):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                fitter.fit(filled)
            mixture = cls(fitter.weights_, fitter.means_, fitter.covariances_)
            filled = mixture.draw(values, 1, seed=int(rng.integers(2**31)))[:, 0]
        return mixture

    def draw(self, values: Array, n_draws: int, seed: int = 0) -> Array:
        """Shape (N, n_draws, values): each row with its NaNs drawn, given its other values.

        A galaxy's draws are seeded by its own values, so they do not depend on its row.
        """
        draws = np.repeat(values[:, None], n_draws, axis=1)
        missing = np.isnan(values)
        patterns = (missing << np.arange(values.shape[1], dtype=np.uint64)).sum(axis=1)
        for pattern in np.unique(patterns[patterns > 0]):
            rows = np.flatnonzero(patterns == pattern)
            order = np.argsort(missing[rows[0]], kind="stable")  # what was seen comes first
            roots = np.linalg.cholesky(self.covariances[:, order[:, None], order])
            n_seen = len(order) - int(missing[rows[0]].sum())
            log_norms = np.log(roots.diagonal(axis1=1, axis2=2)[:, :n_seen]).sum(axis=1)
            log_shares = np.log(self.shares) - log_norms
            means = np.ascontiguousarray(self.means[:, order])
            _draw(draws, rows, order, n_seen, log_shares, means, roots, seed)
        return draws


@kernel
def _draw(
    draws: Array,
    rows: Array,
    order: Array,
    n_seen: int,
    log_shares: Array,
    means: Array,
    roots: Array,
    seed: int,
) -> None:
    """Within a component, values = mean + root @ normals. The seen values fix the first normals."""
    n_draws, (n_components, n_values) = draws.shape[1], means.shape
    normals, odds = np.empty((n_components, n_values)), np.empty(n_components)
    for row in rows:
        state = np.uint64(seed)
        for d in range(n_seen):
            state = _scramble(state ^ np.float64(draws[row, 0, order[d]]).view(np.uint64))
        for c in range(n_components):
            odds[c] = log_shares[c]
            for d in range(n_seen):
                offset = draws[row, 0, order[d]] - means[c, d]
                for e in range(d):
                    offset -= roots[c, d, e] * normals[c, e]
                normals[c, d] = offset / roots[c, d, d]
                odds[c] -= normals[c, d] ** 2 / 2
        best, running = odds.max(), 0.0
        for c in range(n_components):
            running += math.exp(odds[c] - best)
            odds[c] = running

        for draw in range(n_draws):
            target, c = running * _stratified(state, 0, draw, n_draws), 0
            while c < n_components - 1 and odds[c] < target:
                c += 1
            for d in range(n_seen, n_values):
                u = _stratified(state, 1 + d - n_seen, draw, n_draws)
                normals[c, d] = 4.91 * (u**0.14 - (1 - u) ** 0.14)  # the normal quantile, to 1%
                value = means[c, d]
                for e in range(d + 1):
                    value += roots[c, d, e] * normals[c, e]
                draws[row, draw, order[d]] = value


@inlined
def _stratified(state: np.uint64, axis: int, draw: int, n_draws: int) -> float:
    """Uniform numbers that spread a galaxy's draws evenly: a lattice with a random shift."""
    shift = (_scramble(state + np.uint64(axis)) >> np.uint64(11)) / 2.0**53
    return float((shift + draw * (2 * axis + 1) / n_draws) % 1.0)


@inlined
def _scramble(state: np.uint64) -> np.uint64:
    """One step of the SplitMix64 generator."""
    state += np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))
