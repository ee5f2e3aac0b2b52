"""The steps that keep PDFs calibrated away from the training depth."""

from dataclasses import replace

import numpy as np
import pytest

from arborz import ArborZ, Flags
from arborz.grid import Grid
from arborz.methods.joint import training
from arborz.methods.joint.calibration import Holdouts
from arborz.methods.joint.copies import at_random_depths
from arborz.methods.joint.fading_fit import with_true_noisy_stack
from arborz.methods.joint.settings import JointSettings
from arborz.pdfs.bins import RedshiftBins
from arborz.photometry.columns import Photometry
from arborz.photometry.noise import NoiseModel

OPTIONS = {"bands": ("g", "r"), "err_bands": ("g_err", "r_err"), "flux_zero_point": 25}


def galaxies(n_rows):
    rng = np.random.default_rng(0)
    z = rng.uniform(0.2, 1.8, n_rows)
    flux = rng.lognormal(2, 0.5, (n_rows, 1)) * np.column_stack([np.exp(-z), np.ones(n_rows)])
    return np.hstack([rng.normal(flux, 0.3), np.full(flux.shape, 0.3)]), z


@pytest.mark.parametrize(("factor", "tolerance"), [(1, 1), (2, 4), (30, 1)])
def test_a_small_field_with_larger_errors_is_within_the_training_depth(factor, tolerance):
    X = galaxies(2000)[0]
    X[::50, 2:] *= factor
    noise = NoiseModel.fit(Photometry(**OPTIONS, ref_band="r", mag_limits=(26, 26)).measure(X), 2.5)
    np.testing.assert_allclose(noise.tolerances, tolerance, rtol=1e-3)


def sized_galaxies(n_rows, loss=0.0, overstatement=1.0, seed=0):
    """Larger galaxies are nearer and have larger errors, and their colours say little more."""
    rng = np.random.default_rng(seed)
    sizes = rng.normal(size=(n_rows, 1))
    z = rng.normal(1 - 0.1 * sizes[:, 0], 0.15)
    flux = rng.lognormal(2.5, 0.2, (n_rows, 1)) * np.column_stack(
        [np.exp(-0.05 * z), np.ones(n_rows)]
    )
    own = rng.lognormal(0.2 * sizes, 0.05, flux.shape)
    errors = np.hypot(own, np.sqrt(10 ** (0.8 * loss) - 1))
    return np.hstack([rng.normal(flux, errors), overstatement * errors]), z


def test_a_slightly_shallower_survey_is_not_taken_for_larger_galaxies(monkeypatch, tiny_joint):
    settings, (X, z) = replace(tiny_joint, steps=(500,)), sized_galaxies(5000, 0.5, seed=1)

    def bias():
        fitted = ArborZ(**OPTIONS, ref_band="r", zmax=2.0, joint=settings)
        return np.mean(fitted.fit(*sized_galaxies(3000)).estimate(X).summaries["zmean"] - z)

    with_even_losses = bias()
    monkeypatch.setattr("arborz.photometry.noise.LEAST_SCATTER", np.inf)
    # Read as sizes, the errors of this survey would mean a bias of -0.2.
    assert abs(with_even_losses) < min(0.04, 0.75 * abs(bias()))


def test_the_power_undoes_a_known_flattening():
    rng, grid, settings = np.random.default_rng(0), Grid(0, 2, 401), JointSettings()
    bins = RedshiftBins(np.linspace(0, 2, 193), np.full(192, 1 / 192))
    means = rng.uniform(0.7, 1.3, 8000)
    true = np.exp(-(((bins.centres - means[:, None]) / 0.1) ** 2) / 2)
    holdouts = Holdouts(rng.normal(means, 0.1), np.full(8000, 100.0), bins, grid, settings)
    power = holdouts.best_power(lambda power: true ** (power / 1.25), blur=0, rounds=0)
    assert power == pytest.approx(1.25, abs=0.05)


def test_the_learning_rate_rises_with_the_training_set():
    rates = [JointSettings().greatest_rate(n) for n in (100, 2000, 4000, 9000, 10**6)]
    assert rates[0] == rates[1] < rates[2] < rates[3] == rates[4] == JointSettings().network_rate


def test_the_shift_restores_the_mean_redshift_of_noisy_galaxies(monkeypatch, tiny_joint):
    calls = []
    monkeypatch.setattr(training, "with_true_noisy_stack", lambda *a: calls.append(a) or a[0])
    ArborZ(**OPTIONS, ref_band="r", zmax=2.0, joint=tiny_joint).fit(*galaxies(1500))
    forest, prepared, problem = calls[0]
    tilt = np.linspace(1, -1, forest.n_bins, dtype=np.float32)
    tilted = replace(forest, baseline=forest.baseline + tilt)
    settings, denoiser = replace(prepared.settings, same_depth_share=0), prepared.denoiser
    rng = np.random.default_rng(1)
    fluxes = at_random_depths(prepared.galaxies.fluxes, denoiser, settings, rng)

    def bias(forest):
        means = forest.probabilities(denoiser.inputs(fluxes)) @ problem.bins.centres
        return np.mean(means - prepared.galaxies.z)

    assert bias(tilted) < -0.04
    assert abs(bias(with_true_noisy_stack(tilted, prepared, problem))) < abs(bias(tilted)) / 2


def test_the_mixtures_give_way_beyond_the_training_magnitudes(tiny_joint):
    settings = replace(tiny_joint, mixture_allowance=100)
    X, z = galaxies(600)
    classifier = (
        ArborZ(**OPTIONS, ref_band="r", zmax=2.0, joint=settings).fit(X, z).model_.classifier
    )
    guess, inputs = classifier.forest.first_guess, np.zeros((2, 6), np.float32)
    inputs[1, 0] = -8  # standard deviations fainter than the training set
    inside, outside = abs(guess.scores(inputs) - guess.networks.scores(inputs)).max(axis=1)
    assert outside < 0.01 < 0.1 < inside
    # A model of release 0.2.0 has no bounds, and keeps its mixtures everywhere.
    unbounded = replace(guess, reference_bounds=()).scores(inputs)
    np.testing.assert_array_equal(unbounded[0], guess.scores(inputs)[0])
    assert abs(unbounded[1] - guess.networks.scores(inputs)[1]).max() > 0.1


def test_noise_that_hides_among_the_training_errors_is_seldom_an_unusual_colour(tiny_joint):
    def fluxes(loss, seed):
        X, z = sized_galaxies(4000, overstatement=3, seed=seed)
        added = 3 * np.sqrt(10 ** (0.8 * loss) - 1)
        noisy = np.random.default_rng(seed).normal(X[:, :2] + 30, added)
        return np.hstack([noisy, np.hypot(X[:, 2:], added)]), z

    fitted = ArborZ(**OPTIONS, ref_band="r", zmax=2.0, joint=tiny_joint).fit(*fluxes(0, 0))
    flags = fitted.estimate(fluxes(0.4, 1)[0]).summaries["flags"]
    # The true noise has tripled. With no allowance for the error ratio, 30% would be flagged.
    assert np.mean(flags & Flags.UNUSUAL_COLOURS > 0) < 0.15
