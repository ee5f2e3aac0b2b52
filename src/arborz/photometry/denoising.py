"""From fluxes with errors to the inputs of the joint method.

A galaxy at the training depth keeps its own asinh magnitudes (Lupton et al., astro-ph/9903081).
Any noise beyond that depth is filtered: the band moves toward what the other bands predict, all the
way if it was not observed. The inputs then look like the training set's at any depth, and further
inputs say how much noise there was.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from arborz.engine.arrays import Array, check_array
from arborz.engine.lanes import round_up
from arborz.engine.mixture.single import fit_gaussian
from arborz.engine.threads import row_blocks
from arborz.errors import require
from arborz.photometry.depth_gauge import DepthGauge
from arborz.photometry.filtering import BandPrior, linearise, wiener_filter
from arborz.photometry.inputs import Scaling, with_colours
from arborz.photometry.measurements import UNIT_FLUX_MAGNITUDE, Measurements
from arborz.photometry.noise import UNOBSERVED, Fluxes, NoiseModel

FIT_ROWS = 20_000
BLOCK_ROWS = 8192  # at a time, so that the arrays stay in the cache


@dataclass(frozen=True)
class Denoiser:
    """Turns measurements into inputs.

    A galaxy's *values* are asinh(flux / 2 sky) in each band, which grows by 0.92 for each magnitude
    brighter, and then the normal scores of its extra columns. Its *inputs* are:

    - the filtered reference value, adjacent colours and extra columns, each of unit variance;
    - for each value its noise level, from 0 at the training depth to 1 if unobserved;
    - for each band the log of its error over the usual one.

    Attributes
    ----------
    noise
        The training set's noise.
    scaling
        The distribution of each extra column.
    ref_index
        The place of the reference band.
    means, covariance
        The Gaussian of the training set's values, which is the filter's prior.
    half_level
        The noise in a value at which its noise level is one half.
    input_reach, reference_reach, error_reach
        The bounds on a filtered input, on the first of them, and on the log of an error's ratio.
        A target may be far fainter than a narrow training set.
    most_slack
        The most, in value, by which noise may excuse a magnitude beyond the training set's.
    softening
        In units of the sky noise. With 2, a value is Lupton's magnitude with his b at that noise.
    least_flux
        In those units. A flux of zero comes back from the inputs below this.
    least_scatter, mean_weight
        In predicting a band from the galaxy's brightness: the least variance of its value, and the
        weight with which that brightness is drawn to the training set's mean.
    most_variance
        The variance of a value that was not observed.
    gauge, gauge_range
        Where the training set's errors scatter, what finds the noise that hides among them; and
        the bounds on the log error ratios that it reads.
    """

    noise: NoiseModel
    scaling: Scaling
    ref_index: int
    means: Array
    covariance: Array
    half_level: float = 0.15
    input_reach: float = 6.0
    reference_reach: float = 25.0
    error_reach: float = 3.0
    most_slack: float = 0.6
    softening: float = 2.0
    least_flux: float = 1e-3
    least_scatter: float = 0.01
    mean_weight: float = 0.3
    most_variance: float = 1e4
    gauge: DepthGauge | None = None
    gauge_range: tuple[float, ...] = (-1.0, 1.5)

    def __post_init__(self) -> None:
        n_values = self.n_bands + len(self.scaling.extra_quantiles)
        check_array("means", self.means, np.float32, n_values)
        check_array("covariance", self.covariance, np.float32, n_values, n_values)
        require(0 <= self.ref_index < self.n_bands, "the reference band is not among the bands")
        require(min(self.softening, self.half_level, self.least_scatter) > 0, "bad input scales")
        require(
            len(self.gauge_range) == 2
            and (self.gauge is None or self.gauge.fits(n_values + self.n_bands, self.n_bands)),
            "the depth gauge does not fit the bands",
        )

    @classmethod
    def fit(cls, training: Measurements, depth_range: float) -> Self:
        """Learn from a shuffled training set. See `NoiseModel` for `depth_range`."""
        noise, scaling = NoiseModel.fit(training, depth_range), Scaling.of_extras(training)
        some = training[:FIT_ROWS]
        galaxies = noise.fluxes(some, _extras(scaling, some))
        # A flux that is far noisier than the rest says little of the prior.
        usual = noise.tolerances[:, None] * noise.usual_variance(galaxies.flux)
        bands = np.where(
            galaxies.variance < 100 * usual, _asinh(galaxies.flux / cls.softening), np.nan
        )
        means, covariance = fit_gaussian(np.vstack([bands, galaxies.extras]).T.astype(float))
        single = means.astype(np.float32), covariance.astype(np.float32)
        return cls(noise, scaling, training.photometry.ref_index, *single)

    @property
    def n_bands(self) -> int:
        """The number of bands."""
        return len(self.noise.sky)

    @property
    def n_values(self) -> int:
        """The number of bands and extra columns. The first so many inputs are the filtered ones."""
        return len(self.means)

    @property
    def n_inputs(self) -> int:
        """The number of inputs for each galaxy."""
        return 2 * self.n_values + self.n_bands

    @cached_property
    def to_inputs(self) -> Array:
        """The square matrix that takes offsets of the values from `means` to filtered inputs."""
        matrix = np.ascontiguousarray(with_colours(np.eye(self.n_values), self).T)
        widths = np.sqrt(np.diag(matrix @ self.covariance @ matrix.T))
        return np.asarray(matrix / np.maximum(widths, 1e-3)[:, None])

    @property
    def faintest_magnitude(self) -> float:
        """The reference magnitude of the sky noise. It also stands for a non-detection."""
        return float(UNIT_FLUX_MAGNITUDE - 2.5 * np.log10(float(self.noise.sky[self.ref_index])))

    def to_value(self, flux: Array) -> Array:
        """The asinh value of a flux that is in units of the sky noise."""
        return _asinh(flux / self.softening)

    def to_flux(self, value: Array) -> Array:
        """The inverse of `to_value`."""
        return self.softening * _sinh(value)

    def fluxes(self, galaxies: Measurements) -> Fluxes:
        """The galaxies in the units of the training set."""
        return self.noise.fluxes(galaxies, _extras(self.scaling, galaxies))

    def inputs(self, galaxies: Fluxes) -> Array:
        """Shape (N, inputs), float32."""
        inputs = np.empty((len(galaxies), self.n_inputs), np.float32)
        for rows in row_blocks(len(galaxies), BLOCK_ROWS):
            parts = galaxies.flux, galaxies.variance, galaxies.extras
            inputs[rows] = self._inputs_by_column(Fluxes(*(part[:, rows] for part in parts))).T
        return inputs

    def gauge_inputs(self, galaxies: Fluxes) -> Array:
        """Shape (N, values + bands): the filtered inputs with no gauge, then log error ratios."""
        return self._gauge_inputs(galaxies, *self._ratios_and_excess(galaxies))

    def _gauge_inputs(self, galaxies: Fluxes, ratios: Array, excess: Array) -> Array:
        (filtered, _), (least, most) = self._filtered(galaxies, excess), self.gauge_range
        return np.vstack([filtered, ratios.clip(least, most)]).T

    def _inputs_by_column(self, galaxies: Fluxes) -> Array:
        n, (ratios, excess) = self.n_values, self._ratios_and_excess(galaxies)
        if self.gauge is not None:
            shares = self.gauge.shares(self._gauge_inputs(galaxies, ratios, excess), self.n_bands)
            np.maximum(excess, shares * galaxies.variance, out=excess)
        inputs = np.empty((self.n_inputs, len(galaxies)), np.float32)
        inputs[:n], variances = self._filtered(galaxies, excess)
        noise = np.sqrt(variances)
        np.divide(noise, noise + self.half_level, out=inputs[n : 2 * n])
        ratios.clip(0, self.error_reach, out=inputs[2 * n :])  # deeper is as good as the same depth
        return inputs

    def _ratios_and_excess(self, galaxies: Fluxes) -> tuple[Array, Array]:
        """The log of each error over the usual one; and its variance beyond what few exceed."""
        usual = self.noise.usual_variance(galaxies.flux)
        ratios = np.log(np.maximum(galaxies.variance / usual, np.float32(1e-30))) / 2
        return ratios, np.maximum(galaxies.variance - self.noise.tolerances[:, None] * usual, 0)

    def _filtered(self, galaxies: Fluxes, excess: Array) -> tuple[Array, Array]:
        """The filtered inputs, and the variance of each value that the `excess` stands for."""
        n_bands, n_rows, extras = self.n_bands, len(galaxies), galaxies.extras
        padded = np.zeros((2, self.n_values, round_up(n_rows)), np.float32)
        offsets, variances = padded[:, :, :n_rows]
        offsets[:n_bands] = galaxies.flux / self.softening
        variances[:n_bands] = excess / self.softening**2
        linearise(padded[0, :n_bands], padded[1, :n_bands], self._band_prior)
        if len(extras):
            offsets[n_bands:] = np.nan_to_num(extras) - self.means[n_bands:, None]
            variances[n_bands:] = np.isnan(extras) * UNOBSERVED
        np.minimum(variances, self.most_variance, out=variances)
        wiener_filter(padded[0], padded[1], self.covariance)
        scales, reaches = self._scales
        return np.clip(with_colours(offsets.T, self).T * scales, -reaches, reaches), variances

    @cached_property
    def _scales(self) -> Array:
        """Shape (2, values, 1): what each filtered input is multiplied by, and its bound."""
        reaches = [self.reference_reach] + [self.input_reach] * (self.n_values - 1)
        return np.array([np.abs(self.to_inputs).max(axis=1), reaches], np.float32)[:, :, None]

    @cached_property
    def _band_prior(self) -> BandPrior:
        covariance = self.covariance[: self.n_bands, : self.n_bands]
        # How far a band strays from the mean of the galaxy's bands.
        scatter = np.diag(covariance) - 2 * covariance.mean(axis=0) + covariance.mean()
        scatter = np.maximum(scatter, 0) + self.least_scatter
        return BandPrior(self.means[: self.n_bands], scatter, float(self.mean_weight))

    def noise_levels(self, inputs: Array) -> Array:
        """Shape (N, values): those among `inputs`."""
        return inputs[:, self.n_values : 2 * self.n_values]

    def filtered_fluxes(self, inputs: Array) -> Array:
        """Shape (bands, N): the fluxes that the filtered inputs stand for."""
        offsets = np.linalg.solve(self.to_inputs, inputs[:, : self.n_values].T)
        return self.to_flux((self.means[:, None] + offsets)[: self.n_bands])

    def filtered_magnitudes(self, inputs: Array) -> Array:
        """Shape (N,): the reference magnitudes, at most `faintest_magnitude`."""
        return self._magnitudes(np.maximum(self._reference_fluxes(inputs, 0.0), 1))

    def reference_magnitudes(self, inputs: Array) -> Array:
        """Shape (N,): the magnitude nearest the training set's mean that the noise allows."""
        level = self.noise_levels(inputs)[:, self.ref_index].astype(float)
        slack = np.minimum(2 * self.half_level * level / (1 - level), self.most_slack)
        flux = self._reference_fluxes(inputs, slack)
        return self._magnitudes(np.where(flux > self.least_flux, flux, 1))

    def _reference_fluxes(self, inputs: Array, slack: float | Array) -> Array:
        offset = inputs[:, 0] / self.to_inputs[0, self.ref_index]
        return self.to_flux(self.means[self.ref_index] + offset - offset.clip(-slack, slack))

    def _magnitudes(self, flux: Array) -> Array:
        return np.asarray(self.faintest_magnitude - 2.5 * np.log10(flux))


def _extras(scaling: Scaling, galaxies: Measurements) -> Array:
    return scaling.normal_scores(galaxies).astype(np.float32)


# numpy vectorises exp and log for every processor, but not sinh and arcsinh.


def _asinh(x: Array) -> Array:
    return np.asarray(np.copysign(np.log(np.abs(x) + np.sqrt(x * x + 1)), x))


def _sinh(x: Array) -> Array:
    growth = np.exp(x)
    return np.asarray((growth - 1 / growth) / 2)
