"""Endless copies of the training galaxies, from which the networks learn.

A copy is moved a little along the galaxies' locus, so that a network cannot learn its parent by
heart. It is then observed at a random depth, and may lose some bands.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from arborz.engine.arrays import Array
from arborz.engine.lanes import LANES
from arborz.engine.mixture.fitting import fit_mixture, parameters_each
from arborz.engine.mixture.gaussians import Mixture, draw_components
from arborz.methods.joint.label_likelihood import Verdicts
from arborz.methods.joint.settings import JointSettings
from arborz.photometry.denoising import Denoiser
from arborz.photometry.noise import UNOBSERVED, Fluxes

# Mixtures from coarse to fine are pooled, so that none has to have just the right size.
# Galaxies for each free parameter, and the most components.
MIXTURE_SIZES = ((8.0, 48), (4.0, 80), (2.75, 128))
MIXTURE_ROWS, MIXTURE_STEPS = 40_000, 25
COMPONENT_DRAWS = 12  # for each galaxy
UNEVENNESS = 1.8  # the most magnitudes between the depths of one copy's bands
EVEN_LOSS_SKEW, EVEN_LOSS_SCATTER = 2.5, 0.2  # the last from band to band, as a share of the loss
FURTHER_GAP_CHANCE = 0.12  # of each band, in a copy that has one gap


@dataclass(frozen=True)
class Labelled:
    """N galaxies with redshifts. Index it to take some.

    Attributes
    ----------
    fluxes
        Their photometry.
    z, z_errors
        Shape (N,), float32: each label and its standard deviation.
    """

    fluxes: Fluxes
    z: Array
    z_errors: Array

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(self.fluxes[rows], self.z[rows], self.z_errors[rows])


def at_random_depths(
    galaxies: Fluxes, denoiser: Denoiser, settings: JointSettings, rng: np.random.Generator
) -> Fluxes:
    """The galaxies as surveys of many depths might see them, some with gaps."""
    n_bands, n_rows = galaxies.flux.shape

    def uniform(*shape: int) -> Array:
        return rng.random((*shape, n_rows), np.float32)

    if denoiser.noise.has_errors.any():
        losses = _losses_of_depth(uniform, denoiser, settings)
        galaxies = denoiser.noise.shallower(galaxies, losses, rng)
        # A catalogue of magnitudes knows of a negative flux only that it is not positive.
        lowest = np.where(uniform() < 0.5, np.float32(0), -np.inf)
        galaxies = replace(galaxies, flux=np.maximum(galaxies.flux, lowest))
    n_values = n_bands + len(galaxies.extras)
    gaps = uniform(n_values) < FURTHER_GAP_CHANCE
    gaps[rng.integers(n_values, size=n_rows), np.arange(n_rows)] = True
    gaps &= uniform() < settings.gap_share
    return Fluxes(
        galaxies.flux * ~gaps[:n_bands],
        np.maximum(galaxies.variance, gaps[:n_bands] * UNOBSERVED),
        np.where(gaps[n_bands:], np.nan, galaxies.extras),
    )


def _losses_of_depth(
    uniform: Callable[..., Array], denoiser: Denoiser, settings: JointSettings
) -> Array:
    """Shape (bands, N), in magnitudes. `uniform` draws an array with a last axis of length N."""
    # Slight losses change the PDF fastest, so they are drawn most often.
    losses: Array = uniform() ** 1.3 * (settings.depth_range + 0.1) - 0.1
    losses = losses + (uniform(denoiser.n_bands) - 0.5) * (uniform() * UNEVENNESS)
    losses = np.maximum(losses, 0) * (uniform() > settings.same_depth_share)
    if not denoiser.noise.scatters:
        return losses
    # Errors that are large in every band may mean a large galaxy, or a shallower survey. Without
    # many such copies, the networks would always take them for the first.
    slightest, plain, most = settings.even_losses
    is_noisier, is_slight = losses.any(axis=0), uniform() < settings.slight_share
    even = plain + (most - plain) * uniform() ** EVEN_LOSS_SKEW
    even = np.where(is_slight, slightest + (plain - slightest) * uniform(), even)
    # A third are exactly even, as the errors of one aperture may be.
    scatter = EVEN_LOSS_SCATTER * np.maximum(1.5 * uniform() - 0.5, 0)
    even = even * (1 + scatter * (2 * uniform(denoiser.n_bands) - 1))
    losses = np.where(is_slight | (uniform() < settings.even_share), even, losses)
    # A slight loss that is uneven too cannot be told from none, and would widen every PDF.
    return np.asarray(losses * (is_noisier & (is_slight | (losses.mean(axis=0) > plain))))


class SmoothedBootstrap:
    """Moves galaxies within a Gaussian mixture over their inputs and redshift.

    A galaxy x takes a component that it may belong to, of mean m and covariance L L', and moves to
    m + c (x - m) + sqrt(1 - c^2) L e, where e is a standard normal. That keeps the mixture's
    distribution as it is, and with it the slope of redshift with colour.

    Parameters
    ----------
    galaxies : Labelled
        In shuffled order.
    inputs : ndarray of shape (N, inputs)
        Theirs, from `denoiser`.
    weights : ndarray of shape (N,)
        In galaxies.
    verdicts : Verdicts
        On their labels. A wrong one must not shape the mixture, and is not moved.
    directions : ndarray of shape (directions, filtered inputs)
        Those in which a galaxy moves.
    denoiser, settings, rng
        The fewer the galaxies, the more `settings` moves them.

    Attributes
    ----------
    mixture : Mixture
        Over `directions`, then the redshift.
    """

    def __init__(
        self,
        galaxies: Labelled,
        inputs: Array,
        weights: Array,
        verdicts: Verdicts,
        directions: Array,
        denoiser: Denoiser,
        settings: JointSettings,
        rng: np.random.Generator,
    ) -> None:
        self._galaxies, self._denoiser, self._noise = galaxies, denoiser, denoiser.noise
        points = np.column_stack([inputs[:, : denoiser.n_values] @ directions.T, verdicts.z])
        self._points, weights = points.astype(np.float32), weights * verdicts.right + 1e-9
        self.mixture = mixture = _fit_mixtures(
            self._points[:MIXTURE_ROWS], weights[:MIXTURE_ROWS], rng
        )
        self._components = draw_components(mixture, self._points, COMPONENT_DRAWS, rng)
        self._means = mixture.means.astype(np.float32)
        self._roots = np.linalg.cholesky(mixture.covariances).astype(np.float32)
        self._to_values = np.linalg.pinv(directions @ denoiser.to_inputs).astype(np.float32)

        size, sizes = np.log(weights.sum()), np.log(settings.bootstrap_sizes)
        self._chances = verdicts.right * np.interp(size, sizes, settings.moved_shares)
        self._correlation = float(np.interp(size, sizes, settings.move_correlations))

    def copies(self, rows: Array, rng: np.random.Generator) -> Labelled:
        """A copy of each of these rows. Some are not moved."""
        copies = self._galaxies[rows]
        moved = np.flatnonzero(rng.random(len(rows)) < self._chances[rows])
        parents, fluxes, c = rows[moved], copies.fluxes[moved], self._correlation
        components = self._components[parents, rng.integers(COMPONENT_DRAWS, size=len(moved))]
        offsets = self._points.take(parents, axis=0) - self._means.take(components, axis=0)
        normals = rng.standard_normal(offsets.shape, np.float32)
        scatter = np.einsum("nij,nj->ni", self._roots.take(components, axis=0), normals)
        steps = (c - 1) * offsets + (1 - c**2) ** 0.5 * scatter

        n_bands, observed = len(fluxes.flux), fluxes.observed
        shifts = self._to_values @ steps[:, :-1].T
        values = self._denoiser.to_value(fluxes.flux) + shifts[:n_bands].clip(-5, 5)
        flux = self._denoiser.to_flux(values) * observed
        growth = self._noise.usual_variance(flux) / self._noise.usual_variance(fluxes.flux)
        copies.fluxes.flux[:, moved] = flux
        copies.fluxes.variance[:, moved] = fluxes.variance * growth
        copies.fluxes.extras[:, moved] = fluxes.extras + shifts[n_bands:]
        copies.z[moved] += steps[:, -1]
        return copies


def _fit_mixtures(points: Array, weights: Array, rng: np.random.Generator) -> Mixture:
    members = []
    for rows_each, most in MIXTURE_SIZES:
        size = np.clip(weights.sum() / (rows_each * parameters_each(points)), 1, most)
        n_components = round(size) if size < LANES else LANES * round(size / LANES)
        members.append(fit_mixture(points, weights, n_components, MIXTURE_STEPS, rng))
    return Mixture.pool(members)
