"""The steps that keep PDFs calibrated away from the training depth."""

from dataclasses import replace

import numpy as np
import pytest

from arborz import ArborZ
from arborz.engine.network.layers import Network
from arborz.methods.joint import training
from arborz.methods.joint.copies import at_random_depths
from arborz.methods.joint.density_network import N_OUTPUTS, DensityNetwork
from arborz.methods.joint.fading_fit import with_true_noisy_stack
from arborz.methods.joint.network_training import centred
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


def test_centring_finds_the_offset_of_a_network():
    layer = np.zeros((2, N_OUTPUTS), np.float32)
    layer[0, 5:10] = 1  # every Gaussian has the input as its mean
    rng, network = np.random.default_rng(0), DensityNetwork(Network((layer,)), 1.0, 0.1)
    inputs = rng.normal(size=(20_000, 1)).astype(np.float32)
    z, weights = rng.normal(1.02 + 0.1 * inputs[:, 0], 0.1), np.ones(20_000)
    z[::10], weights[::10] = 2, 0
    assert centred(network, inputs, z, weights).z_centre == pytest.approx(1.02, abs=0.002)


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
