"""Noise that hides among the training set's own errors, in a case whose answer is known."""

from dataclasses import replace

import numpy as np
import pytest

from arborz import ArborZ, ArborZError, model_file
from arborz.evaluation.metrics import score_pdfs
from arborz.methods.joint.gauge_training import _new_field_factors
from arborz.photometry.depth_gauge import DepthGauge

BANDS = ("g", "r", "i")
OPTIONS = {"bands": BANDS, "err_bands": [f"{b}_err" for b in BANDS], "flux_zero_point": 25}
PATTERNS = np.exp(0.3 * np.array([[1, -1, 0], [0, 1, -1], [-1, 0, 1]]))


def galaxies(n_rows, loss=0.0, seed=0, patterns=PATTERNS):
    """Three fields, each with one shallow band. The true noise is a tenth of the stated errors."""
    rng = np.random.default_rng(seed)
    z = rng.uniform(0.2, 1.8, n_rows)
    flux = rng.uniform(15, 30, (n_rows, 1)) * np.exp(np.outer(z - 1, [-0.3, 0, 0.3]))
    errors = patterns[rng.integers(3, size=n_rows)] * rng.lognormal(0, 0.02, flux.shape)
    added = np.sqrt(10 ** (0.8 * loss) - 1)
    return np.hstack([rng.normal(flux, np.hypot(0.1, added)), np.hypot(errors, added)]), z


@pytest.fixture(scope="module")
def settings(tiny_joint):
    return replace(tiny_joint, steps=(500,), hidden_layers=(32, 32), specialist_share=0)


def trained(settings, table=None, n_threads=1):
    estimator = ArborZ(**OPTIONS, ref_band="r", zmax=2.0, joint=settings, n_threads=n_threads)
    return estimator.fit(*(table or galaxies(2000))).model_


@pytest.fixture(scope="module")
def model(settings):
    return trained(settings)


def shares_of(model, X):
    denoiser = model.classifier.denoiser
    inputs = denoiser.gauge_inputs(denoiser.fluxes(model.photometry.measure(X)))
    return denoiser.gauge.shares(inputs, len(BANDS)).T


@pytest.mark.parametrize("loss", [0.3, 0.8])
def test_the_gauge_finds_the_share_of_added_variance(model, loss):
    X = galaxies(500, loss, seed=1)[0]
    true = (10 ** (0.8 * loss) - 1) / X[:, 3:] ** 2
    assert np.mean(abs(shares_of(model, X) - true)) < 0.08


@pytest.mark.parametrize("patterns", [PATTERNS, 1 / PATTERNS], ids=["known fields", "new fields"])
@pytest.mark.parametrize("loss", [0.05, 0.1])
def test_the_gauge_finds_a_slight_loss(model, loss, patterns):
    X, z = galaxies(1000, loss, seed=1, patterns=patterns)
    true = (10 ** (0.8 * loss) - 1) / X[:, 3:] ** 2
    assert shares_of(model, X).mean() == pytest.approx(true.mean(), rel=0.2)
    # The colour g - i gives the redshift to this much, which is the best that a PDF can do.
    width = np.hypot(0.1, np.sqrt(10 ** (0.8 * loss) - 1)) * 2**0.5 / (0.6 * 21.7)
    best = np.log(width * np.sqrt(2 * np.pi * np.e))
    assert score_pdfs(model.estimate(X).pdf, model.grid.points, z)["nll"] < best + 0.25


def test_new_fields_have_other_errors_of_the_same_spread(model):
    denoiser = model.classifier.denoiser
    own = denoiser.fluxes(model.photometry.measure(galaxies(5000)[0]))
    factors = _new_field_factors(own, denoiser.noise, 0.4, np.random.default_rng(0))
    before, after = np.log(own.variance), np.log(own.variance * factors)
    np.testing.assert_allclose(np.cov(after), np.cov(before), atol=0.02)
    assert np.corrcoef(before[0], after[0])[0, 1] == pytest.approx(0.4, abs=0.05)


@pytest.mark.parametrize("factor", [1, 0.5, np.nan])
def test_a_target_as_deep_or_deeper_or_with_no_errors_has_next_to_none(model, factor):
    X = galaxies(500, seed=1)[0] * [1, 1, 1, factor, factor, factor]
    assert shares_of(model, X).mean() < 0.02


def test_the_gauge_keeps_pdfs_sharp_at_the_training_depth_and_wide_beyond_it(model, settings):
    def log_losses(model):
        tables = (galaxies(1000, loss, seed=1) for loss in (0, 0.3))
        return [score_pdfs(model.estimate(X).pdf, model.grid.points, z)["nll"] for X, z in tables]

    own, shallower = log_losses(model)
    # At 0.3 magnitudes a redshift is known to about 0.1, for a log loss of about -0.9.
    assert own < -2.5 and shallower < -0.8
    assert own + shallower < sum(log_losses(trained(replace(settings, gauge_steps=0)))) - 0.05


@pytest.mark.parametrize("share", [0, 1])
def test_a_gauge_can_learn_from_one_kind_of_field_alone(tiny_joint, share):
    model = trained(replace(tiny_joint, new_field_share=share), galaxies(300))
    deep, shallow = (shares_of(model, galaxies(200, loss, seed=1)[0]).mean() for loss in (0, 1))
    assert shallow > deep + 0.3


def test_errors_that_do_not_scatter_need_no_gauge(tiny_joint):
    X, z = galaxies(300)
    X[:, 3:] = 1
    assert trained(tiny_joint, (X, z)).classifier.denoiser.gauge is None


def test_threads_and_neighbours_change_nothing(tiny_joint):
    one, four = (trained(tiny_joint, galaxies(300), n_threads) for n_threads in (1, 4))
    assert one.classifier.denoiser.gauge is not None
    assert model_file.to_payload(one) == model_file.to_payload(four)
    X = galaxies(50, 0.3, seed=1)[0]
    np.testing.assert_array_equal(one.estimate(X).pdf[7:12], one.estimate(X[7:12]).pdf)


def test_a_gauge_of_other_bands_is_refused(model):
    network = model.classifier.denoiser.gauge.network
    narrower = replace(network, layers=(network.layers[0][1:], *network.layers[1:]))
    with pytest.raises(ArborZError, match="depth gauge does not fit"):
        replace(model.classifier.denoiser, gauge=DepthGauge(narrower))
