"""Training the depth gauge, on copies whose added noise is known."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from arborz.engine.arrays import Array
from arborz.engine.lanes import round_up
from arborz.engine.network.fitting import Trainer, learning_rates, random_network
from arborz.engine.network.layers import Network
from arborz.engine.threads import made_ahead
from arborz.methods.joint.copies import at_random_depths
from arborz.methods.joint.settings import JointSettings
from arborz.photometry.denoising import Denoiser
from arborz.photometry.depth_gauge import DepthGauge, logistic
from arborz.photometry.noise import MOST_RARE_RATIO, Fluxes, NoiseModel

BATCH_ROWS, BATCHES_AT_ONCE = 512, 16
HIDDEN_LAYERS = (64, 64, 64)
GREATEST_RATE, WARM_UP_STEPS, WEIGHT_DECAY = 0.02, 20, 0.01
DEPTH_RANGE, SAME_DEPTH_SHARE = 1.2, 0.6  # a greater loss shows without a gauge
NO_ERRORS_SHARE, DEEPER_SHARE = 0.05, 0.1  # of the copies: a target may be either
LEAST_SPREAD = 0.01  # of any mix of the inputs
SLIGHT_SHARE = 0.6  # of added variance, up to which the copies set the scale of the inputs


def train_gauge(
    galaxies: Fluxes,
    denoiser: Denoiser,
    settings: JointSettings,
    rng: np.random.Generator,
    n_threads: int = 1,
) -> DepthGauge:
    """Learn each band's expected share of added variance, from the training galaxies."""
    n_steps = min(2 * settings.network_steps(len(galaxies)), settings.gauge_steps)
    settings = replace(
        settings,
        depth_range=DEPTH_RANGE,
        same_depth_share=SAME_DEPTH_SHARE,
        slight_share=settings.gauge_slight_share,
    )
    draws = _copies(galaxies, denoiser, settings, rng)
    inputs, shares = next(draws)
    # What gives a slight loss away lies along the inputs' thinnest directions.
    mean, whitening = _whitening(inputs[shares.max(axis=1) < SLIGHT_SHARE])

    def batches(inputs: Array, shares: Array) -> Iterator[tuple[Array, Array]]:
        whitened = np.einsum("ni,ij->nj", inputs - mean, whitening)
        for first in range(BATCHES_AT_ONCE):  # dealt out, so that each has both kinds of field
            yield whitened[first::BATCHES_AT_ONCE].copy(), shares[first::BATCHES_AT_ONCE]

    n_bands, sizes = denoiser.n_bands, (len(mean), *HIDDEN_LAYERS, round_up(denoiser.n_bands))
    trainer = Trainer(random_network(sizes, np.zeros(sizes[-1]), rng), BATCH_ROWS)
    gradient = np.zeros((BATCH_ROWS, sizes[-1]), np.float32)
    source = made_ahead(chain.from_iterable(batches(*d) for d in draws), BATCHES_AT_ONCE, n_threads)
    rates = learning_rates(GREATEST_RATE, WARM_UP_STEPS, n_steps)
    for rate, (inputs, shares) in zip(rates, source, strict=False):
        # The cross-entropy is least where the network gives the mean of the shares.
        gradient[:, :n_bands] = logistic(trainer.forward(inputs)[:, :n_bands]) - shares
        trainer.step(gradient / BATCH_ROWS, rate, WEIGHT_DECAY)
    first, *others = trainer.network().layers
    weights = whitening @ first[:-1]
    return DepthGauge(Network((np.vstack([weights, first[-1] - mean @ weights]), *others)))


def _copies(
    galaxies: Fluxes, denoiser: Denoiser, settings: JointSettings, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Endless gauge inputs of shape (N, inputs), with the true shares of shape (N, bands)."""
    noise, n_rows = denoiser.noise, BATCH_ROWS * BATCHES_AT_ONCE
    n_new = round(settings.new_field_share * n_rows)
    while True:
        own, kinds = galaxies[rng.integers(len(galaxies), size=n_rows)], rng.random(n_rows)
        factors = _new_field_factors(own, noise, settings.new_field_correlation, rng)
        own.variance[:, :n_new] *= factors[:, :n_new]
        lacks_errors = (kinds < NO_ERRORS_SHARE) & own.observed
        np.copyto(own.variance, noise.usual_variance(own.flux), where=lacks_errors)
        # Both kinds of field lose depth alike, so the gauge doubts where one galaxy cannot tell.
        copies = at_random_depths(own, denoiser, settings, rng)
        shares = 1 - own.variance / copies.variance
        deeper = (kinds > 1 - DEEPER_SHARE) & (shares == 0) & copies.observed
        copies.variance[deeper] *= rng.uniform(0.1, 1, deeper.sum())
        yield denoiser.gauge_inputs(copies), shares.T


def _new_field_factors(
    galaxies: Fluxes, noise: NoiseModel, correlation: float, rng: np.random.Generator
) -> Array:
    """Shape (bands, N): factors on the variances that keep their spread, but mix up the fields."""
    observed = galaxies.observed
    ratios = np.where(observed, galaxies.variance / noise.usual_variance(galaxies.flux), 1)
    logs = np.log(ratios.clip(1 / MOST_RARE_RATIO, MOST_RARE_RATIO))
    logs -= logs.mean(axis=1, keepdims=True)
    # The difference between two galaxies keeps the way in which the bands' errors go together.
    pairs = rng.integers(len(galaxies), size=(2, len(galaxies)))
    one, other = (logs.take(rows, axis=1) for rows in pairs)
    steps = (correlation - 1) * logs + ((1 - correlation**2) / 2) ** 0.5 * (one - other)
    return np.asarray(np.exp(steps * observed))


def _whitening(inputs: Array) -> tuple[Array, Array]:
    """The mean of the inputs, and a matrix that gives their offsets from it unit covariance."""
    variances, axes = np.linalg.eigh(np.cov(inputs.T))
    matrix = (axes / np.sqrt(variances + LEAST_SPREAD**2)) @ axes.T
    return inputs.mean(axis=0), matrix.astype(np.float32)
