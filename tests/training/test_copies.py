"""The copies that the networks learn from keep what they should of their parents."""

import numpy as np
import pytest
from scipy.stats import kstest

from arborz.methods.joint.copies import Labelled, SmoothedBootstrap, at_random_depths
from arborz.methods.joint.label_likelihood import Verdicts
from arborz.methods.joint.settings import JointSettings
from arborz.photometry.columns import Photometry
from arborz.photometry.denoising import Denoiser
from arborz.photometry.noise import UNOBSERVED

N_ROWS = 3000
# Three magnitudes and the redshift.
ROOT = np.array([[0.8, 0, 0, 0], [0.7, 0.2, 0, 0], [0.6, 0.3, 0.1, 0], [0.1, -0.1, 0.1, 0.03]])


@pytest.fixture(scope="module")
def gaussian():
    """A denoiser and its galaxies, which are bright, so that their values are Gaussian too."""
    points = [20, 20, 20, 1] + np.random.default_rng(0).normal(size=(N_ROWS, 4)) @ ROOT.T
    X = np.hstack([points[:, :3], 0.002 * 10 ** (0.4 * (points[:, :3] - 20))])
    photometry = Photometry(tuple("gri"), "i", (np.nan,) * 3, err_bands=("dg", "dr", "di"))
    measurements = photometry.fitted(X).measure(X)
    denoiser, z = Denoiser.fit(measurements, depth_range=2.5), points[:, 3].astype(np.float32)
    return denoiser, Labelled(denoiser.fluxes(measurements), z, np.zeros_like(z))


def test_the_smoothed_bootstrap_keeps_a_gaussian_and_moves_no_wrong_label(gaussian):
    (denoiser, galaxies), rng, rows = gaussian, np.random.default_rng(1), np.arange(N_ROWS)
    settings = JointSettings(bootstrap_sizes=(1,), moved_shares=(1,), move_correlations=(0.3,))
    right, ones, inputs = rows >= 100, np.ones(N_ROWS), denoiser.inputs(galaxies.fluxes)
    verdicts = Verdicts(right * ones, ones, galaxies.z)
    bootstrap = SmoothedBootstrap(
        galaxies, inputs, ones, verdicts, np.eye(3), denoiser, settings, rng
    )
    before, after = (
        np.column_stack([denoiser.to_value(each.fluxes.flux).T, each.z]).astype(float)
        for each in (galaxies, bootstrap.copies(rows, rng))
    )
    np.testing.assert_array_equal(after[~right], before[~right])
    # Whitened, so that the thin directions of the locus count as much as the wide ones.
    whiten = np.linalg.inv(np.linalg.cholesky(np.cov(before.T))).T
    old, new = ((each[right] - before.mean(axis=0)) @ whiten for each in (before, after))
    np.testing.assert_allclose(np.cov(new.T), np.eye(4), atol=0.1)
    assert max(kstest(column, "norm").statistic for column in new.T) < 0.035
    assert np.mean(np.square(new - old)) > 0.3


def test_a_copy_states_the_noise_that_it_was_given(gaussian):
    (denoiser, galaxies), rng = gaussian, np.random.default_rng(1)
    parents = galaxies.fluxes
    copies = at_random_depths(parents, denoiser, JointSettings(), rng)
    added, observed = copies.variance - parents.variance, copies.variance < UNOBSERVED
    noisier = observed & (added > 0.01)
    pulls = (copies.flux - parents.flux)[noisier] / np.sqrt(added[noisier])
    assert kstest(pulls, "norm").statistic < 0.025
    magnitudes = 1.25 * np.log10(copies.variance / parents.variance)[observed]
    assert np.mean(magnitudes == 0) > 0.4 and 0.03 < np.mean(magnitudes > 2) < 0.2
    # 15% of the copies lose one of their three bands, and each other with a chance of 12%.
    assert np.mean(~observed) == pytest.approx(0.15 * (1 + 2 * 0.12) / 3, abs=0.01)
    assert not copies.flux[~observed].any()
