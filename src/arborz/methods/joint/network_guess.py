"""A first guess from mixture-density networks, which is smooth in the noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from arborz.engine.arrays import Array, check_array
from arborz.engine.compiled import inlined, kernel
from arborz.engine.lanes import (
    LANES,
    aligned,
    aligned_empty,
    floored,
    load,
    log,
    multiply_add,
    multiply_subtract,
    spread,
    store,
)
from arborz.errors import require
from arborz.methods.joint.density_network import N_GAUSSIANS, DensityNetwork
from arborz.methods.joint.specialists import Specialists


@dataclass(frozen=True)
class NetworkGuess:
    """A `Guess` from the geometric mean of several networks' PDFs.

    Attributes
    ----------
    networks
        They have the same inputs.
    edges
        Shape (bins + 1,): those of the redshift bins.
    densities
        Shape (bins,): the training N(z), as a density.
    trust
        The guess's weight in the log probability from which boosting starts. The N(z) has the rest.
    floor
        This many times the N(z) is added to each PDF, so that the trees can overrule it.
    bin_blur
        A Gaussian is widened by this many bins, or a narrow one could fall between their centres.
    specialists
        They take the place of `networks` for galaxies that lack certain bands.
    width_cells
        The size of the table in which the bins' widths are looked up.
    """

    networks: tuple[DensityNetwork, ...]
    edges: Array
    densities: Array
    trust: float
    floor: float
    bin_blur: float = 0.3
    specialists: Specialists | None = None
    width_cells: int = 1024

    def __post_init__(self) -> None:
        check_array("densities", self.densities, np.float64, None)
        check_array("edges", self.edges, np.float64, self.n_bins + 1)
        require(
            len({each.network.n_inputs for each in self.networks}) == 1
            and (self.specialists is None or self.specialists.fits(self.networks))
            and self.n_bins % LANES == 0
            and (self.densities > 0).all()
            and (np.diff(self.edges) > 0).all()
            and 0 < self.width_cells < 1e6
            and 0 <= self.trust < 10
            and 0 < self.floor < 10,
            "the parts of the first guess do not fit together",
        )

    @property
    def n_inputs(self) -> int:
        """The number of inputs for each galaxy."""
        return self.networks[0].network.n_inputs

    @property
    def n_bins(self) -> int:
        """The number of redshift bins."""
        return len(self.densities)

    def scores(self, inputs: Array, unit: float | Array = 1.0) -> Array:
        """Shape (N, bins), in `unit`s: the log of a bin's probability over its share of N(z).

        `unit` is one number, one for each galaxy, or one for each network and galaxy.
        """
        scores = aligned_empty((len(inputs), self.n_bins))
        factors = np.empty((len(self.networks), len(inputs)), np.float32)
        factors[:] = self.trust / len(self.networks) / unit
        if self.specialists is None:
            pdfs = [network.gaussians(inputs) for network in self.networks]
        else:
            pdfs = self.specialists.take_over(self.networks, inputs, factors)
        table = float(self.edges[0]), self.width_cells / np.ptp(self.edges), self._blur_variances
        for k, gaussians in enumerate(pdfs):
            terms = gaussians.means, *_slopes_and_roots(*gaussians, *table)
            _add_log_ratios(*terms, *self._by_bin, float(self.floor), factors[k], k > 0, scores)
        return scores

    @cached_property
    def _by_bin(self) -> tuple[Array, Array]:
        return aligned((self.edges[1:] + self.edges[:-1]) / 2), aligned(1 / self.densities)

    @cached_property
    def _blur_variances(self) -> Array:
        """For evenly spaced redshifts, since a table is far quicker than a search."""
        z = np.linspace(self.edges[0], self.edges[-1], self.width_cells + 1)
        widths = np.interp(z, self._by_bin[0], np.diff(self.edges))
        return np.asarray(np.square(self.bin_blur * widths), np.float32)


@kernel
def _slopes_and_roots(
    shares: Array, means: Array, variances: Array, start: float, cells_per_z: float, blurs: Array
) -> tuple[Array, Array]:
    """The terms of `_add_log_ratios`, for Gaussians that are widened by a table of `blurs`."""
    slopes, roots = np.empty(means.shape, np.float32), np.empty(means.shape, np.float32)
    first, scale, last = np.float32(start), np.float32(cells_per_z), np.float32(len(blurs) - 1)
    for c in range(len(means)):
        for i in range(means.shape[1]):
            cell = (means[c, i] - first) * scale
            slopes[c, i] = blurs[np.uint32(min(cell, last) if cell > 0 else np.float32(0))]
        for i in range(means.shape[1]):
            slope = np.float32(1) / np.sqrt(variances[c, i] + slopes[c, i])
            # The 32nd root of the height, so that the power gives the Gaussian its share as area.
            root = shares[c, i] * slope * np.float32(0.3944)
            for _ in range(5):
                root = np.sqrt(root)
            slopes[c, i], roots[c, i] = slope * np.sqrt(root * np.float32(1 / 67)), root
    return slopes, roots


@kernel
def _add_log_ratios(
    means: Array,
    slopes: Array,
    roots: Array,
    centres: Array,
    inverse_densities: Array,
    floor: float,
    factors: Array,
    adds: bool,
    scores: Array,
) -> None:
    """Put in `scores`, or add to them, each galaxy's factor times ln(PDF / N(z) + floor).

    Each Gaussian is (root - (slope (z - mean))^2)^32. In the standard score s that is a multiple
    of (1 - s^2 / 67)^32, which has the same variance and takes less work than an exponential.
    """
    n_bins = len(centres)
    terms, density = np.empty((3, N_GAUSSIANS), np.float32), np.empty(n_bins, np.float32)
    for i in range(len(scores)):
        for c in range(N_GAUSSIANS):
            terms[0, c], terms[1, c] = slopes[c, i], -slopes[c, i] * means[c, i]
            terms[2, c] = roots[c, i]
        for k in range(0, n_bins, LANES):
            # The five Gaussians go in step, so that none waits for its own last product.
            z = load(centres, k)
            a, b, d = _parabola(z, terms, 0), _parabola(z, terms, 1), _parabola(z, terms, 2)
            e, f = _parabola(z, terms, 3), _parabola(z, terms, 4)
            for _ in range(4):
                a, b, d, e, f = a * a, b * b, d * d, e * e, f * f
            first, second = multiply_add(a, a, b * b), multiply_add(d, d, e * e)
            store(density, k, multiply_add(f, f, first) + second)
        factor = spread(factors[i])
        for k in range(0, n_bins, LANES):
            ratio = multiply_add(load(density, k), load(inverse_densities, k), spread(floor))
            before = load(scores, i * n_bins + k) if adds else spread(0.0)
            store(scores, i * n_bins + k, multiply_add(log(ratio), factor, before))


@inlined
def _parabola(z: Any, terms: Array, c: int) -> Any:
    score = multiply_add(z, spread(terms[0, c]), spread(terms[1, c]))
    # The floor keeps the powers from becoming denormal, which is slow.
    return floored(multiply_subtract(score, score, spread(terms[2, c])), spread(0.2))
