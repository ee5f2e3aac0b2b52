"""The noise of the training set, and galaxies as a shallower survey would see them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from arborz.engine.arrays import Array, check_array
from arborz.errors import require
from arborz.photometry.measurements import UNIT_FLUX_MAGNITUDE, Measurements

UNOBSERVED = np.float32(1e30)
"""The variance of a band that was not observed."""

FIT_ROWS, FIT_SLICES, LEAST_ROWS = 50_000, 20, 40
MOST_RARE_RATIO = 7.0  # in variance, which is about a magnitude in depth
LEAST_SCATTER = 0.05  # magnitudes
SKY_WITHOUT_ERRORS = 0.05  # of the band's median flux, as is usual in a survey's faint sample


@dataclass(frozen=True)
class Fluxes:
    """N galaxies, with fluxes in units of the training set's sky noise. Index it to take some.

    Attributes
    ----------
    flux, variance
        Shape (bands, N), float32. An unobserved band has flux 0 and variance `UNOBSERVED`.
    extras
        Shape (extra columns, N), float32: normal scores, or NaN.
    """

    flux: Array
    variance: Array
    extras: Array

    def __len__(self) -> int:
        return int(self.flux.shape[1])

    @property
    def observed(self) -> Array:
        """Shape (bands, N): whether each band was observed."""
        return np.asarray(self.variance < UNOBSERVED)

    def __getitem__(self, rows: Array) -> Self:
        parts = self.flux, self.variance, self.extras
        return type(self)(*(part.take(rows, axis=1) for part in parts))

    def without(self, bands: list[int] | Array) -> Self:
        """The same galaxies, with these bands unobserved."""
        flux, variance = self.flux.copy(), self.variance.copy()
        flux[bands], variance[bands] = 0, UNOBSERVED
        return type(self)(flux, variance, self.extras)

    def joined(self, other: Self) -> Self:
        """These galaxies, then those of `other`."""
        pairs = (
            (self.flux, other.flux),
            (self.variance, other.variance),
            (self.extras, other.extras),
        )
        return type(self)(*map(np.hstack, pairs))


@dataclass(frozen=True)
class NoiseModel:
    """The usual variance of a training flux f, in units of the sky noise: 1 + a f + b f^2.

    The terms are the sky, the galaxy's own photons and the calibration, as in Ivezic et al.
    (arXiv:0805.2366), equations 4 and 5.

    Attributes
    ----------
    sky
        Shape (bands,): the error of a flux of zero, where a flux of 1 has magnitude 25.
    photon_terms, calibration_terms
        Shape (bands,): a and b.
    tolerances
        Shape (bands,): the variance, over the usual one, that few training galaxies exceed.
    median_variances
        Shape (bands,): of the training set. It is 0 in a band that came without errors.
    depth_range
        How many magnitudes shallower than that median the model was trained to go.
    """

    sky: Array
    photon_terms: Array
    calibration_terms: Array
    tolerances: Array
    median_variances: Array
    depth_range: float

    def __post_init__(self) -> None:
        for name in ("sky", "photon_terms", "calibration_terms", "tolerances", "median_variances"):
            check_array(name, getattr(self, name), np.float32, len(self.sky))
        require((self.sky > 0).all() and self.depth_range >= 0, "the noise model is malformed")

    @classmethod
    def fit(cls, training: Measurements, depth_range: float) -> Self:
        """Learn each band's noise from a shuffled training set."""
        some = training[:FIT_ROWS]
        bands = [_fit_band(*band) for band in zip(some.flux.T, some.error.T, strict=True)]
        sky, photons, calibration, tolerances, medians = np.array(bands, np.float32).T.copy()
        return cls(sky, photons, calibration, tolerances, medians, depth_range)

    @property
    def has_errors(self) -> Array:
        """Shape (bands,): whether the training set gave errors."""
        return np.asarray(self.median_variances > 0)

    @property
    def depths(self) -> Array:
        """Shape (bands,): the training set's 5-sigma limiting magnitudes."""
        return np.asarray(UNIT_FLUX_MAGNITUDE - 2.5 * np.log10(5 * self.sky))

    @property
    def scatters(self) -> bool:
        """Whether the training set's own errors vary enough to hide a slight loss of depth."""
        return 1.25 * math.log10(np.median(self.tolerances)) > LEAST_SCATTER

    def usual_variance(self, flux: Array) -> Array:
        """The variance that training galaxies of these fluxes have. Shape (bands, N)."""
        flux = np.maximum(flux, 0)
        terms = self.photon_terms[:, None] + self.calibration_terms[:, None] * flux
        return np.asarray(1 + flux * terms)

    def fluxes(self, galaxies: Measurements, extras: Array) -> Fluxes:
        """The galaxies' fluxes. One that lacks a usable error gets the usual one."""
        unobserved, sky = ~galaxies.observed.T, self.sky[:, None]
        flux = galaxies.flux.T / sky
        flux[unobserved] = 0
        with np.errstate(over="ignore"):
            variance = np.minimum(np.square(galaxies.error.T / sky), UNOBSERVED)
        if not self.has_errors.all():
            variance[~self.has_errors] = np.nan
            # How far below zero the noise may reach is unknown, so that is all a non-detection.
            flux[~self.has_errors] = np.maximum(flux[~self.has_errors], 0)
        if (unknown := np.isnan(variance)).any():
            np.copyto(variance, self.usual_variance(flux), where=unknown)
        variance[unobserved] = UNOBSERVED
        return Fluxes(flux, variance, extras)

    def too_noisy(self, galaxies: Fluxes) -> Array:
        """Shape (N,): whether half or more of the observed bands lie beyond `depth_range`."""
        added = self.median_variances[:, None] * np.float32(10 ** (0.8 * self.depth_range) - 1)
        observed = galaxies.observed
        most = self.tolerances[:, None] * self.usual_variance(galaxies.flux) + added
        beyond = (observed & (galaxies.variance > most)).sum(axis=0)
        return np.asarray((beyond > 0) & (2 * beyond >= observed.sum(axis=0)))

    def shallower(self, galaxies: Fluxes, magnitudes: Array, rng: np.random.Generator) -> Fluxes:
        """The galaxies with fresh noise, which makes each flux shallower by its `magnitudes`."""
        growth = np.exp(magnitudes * np.float32(0.8 * np.log(10))) - 1
        added = self.median_variances[:, None] * growth * galaxies.observed
        flux = galaxies.flux + np.sqrt(added) * rng.standard_normal(added.shape, np.float32)
        return Fluxes(flux, galaxies.variance + added, galaxies.extras)


def _fit_band(flux: Array, error: Array) -> tuple[float, ...]:
    """One band's values of the first five fields of `NoiseModel`."""
    from scipy.optimize import nnls

    known = (flux > 0) & np.isfinite(error)
    if known.sum() < LEAST_ROWS:
        positive = flux[flux > 0]
        return SKY_WITHOUT_ERRORS * float(np.median(positive) if len(positive) else 1), 0, 0, 1, 0
    order = np.argsort(flux[known], kind="stable")
    flux, variance = flux[known][order].astype(float), error[known][order].astype(float) ** 2
    # Medians in slices of flux, which absurd errors cannot move.
    fluxes, variances = (
        np.array([np.median(part) for part in np.array_split(values, FIT_SLICES)])
        for values in (flux, variance)
    )
    powers = fluxes[:, None] ** np.arange(3) / variances[:, None]
    sky, photons, calibration = nnls(powers / powers.max(axis=0), np.ones(FIT_SLICES))[0]
    sky, photons, calibration = (sky, photons, calibration) / powers.max(axis=0)
    sky = max(sky, 0.1 * variances.min(), (1e-4 * np.median(flux)) ** 2)
    ratios = variance / (sky + flux * (photons + flux * calibration))
    low, median, high = np.quantile(ratios, [0.16, 0.5, 0.95])
    # A few fields may have larger errors, often overstated. Their galaxies show what those mean.
    rare = np.quantile(ratios[ratios < MOST_RARE_RATIO * median], 0.995)
    tolerance = max(min(high, median * (median / low) ** 3), min(rare, MOST_RARE_RATIO), 1)
    return (
        np.sqrt(sky),
        photons / np.sqrt(sky),
        calibration,
        tolerance,
        max(np.median(variance) / sky, 1),
    )
