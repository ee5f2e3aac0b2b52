"""Wrong and noisy redshifts, made so that the right answer is known."""

from itertools import combinations

import numpy as np
import pytest

from arborz import ArborZ
from arborz.evaluation.metrics import score_pdfs
from arborz.methods.joint.settings import JointSettings
from arborz.training.mistakes import Mistakes, second_solution

N_ROWS = 2000
# C III], Mg II, Ca K, H gamma and [S II] are in none of the pairs that training knows.
LINES = 1909, 2799, 3934, 4341, 6724
UNLISTED = [red / blue for blue, red in combinations(LINES, 2) if 1.3 < red / blue < 2.3]
FEW_TREES = JointSettings(max_rounds=30, aim_rounds=10, fine_rows=0)


def trained(X, z, **options):
    return ArborZ(zmax=4.0, nzbins=401, joint=FEW_TREES).fit(X, z, **options)


def far_share(estimator, X, z):
    far = abs(estimator.grid_ - z[:, None]) > 0.2 * (1 + z[:, None])
    return np.trapezoid(estimator.predict_pdf(X) * far, estimator.grid_).mean()


@pytest.fixture(scope="module")
def clean(break_galaxies):
    return trained(*break_galaxies(N_ROWS))


def test_a_clean_set_has_next_to_no_wrong_labels(clean):
    assert clean.model_.record.wrong_share < 0.005


@pytest.mark.parametrize(
    "mistake",
    [
        lambda z, rng: (1 + z) * rng.choice([5007 / 3727, 6563 / 3727], len(z)) - 1,
        lambda z, rng: (1 + z) * rng.choice(UNLISTED, len(z)) - 1,
        lambda z, rng: (1 + z) * 4341 / 2799 - 1,
        lambda z, rng: rng.permutation(z),
    ],
    ids=["listed lines", "unlisted lines", "one unlisted line", "the wrong galaxy"],
)
def test_wrong_labels_are_counted_and_ignored(break_galaxies, clean, mistake, caplog):
    (X, z), (target, truth) = break_galaxies(N_ROWS), break_galaxies(2000, seed=1)
    z[:160] = mistake(z[:160], np.random.default_rng(7))
    estimator = trained(X, z)
    share = estimator.model_.record.wrong_share
    assert share == pytest.approx(0.08, abs=0.015)
    assert f"{share:.1%} of the training redshifts seem wrong" in caplog.text
    assert far_share(estimator, target, truth) < 0.01
    assert estimator.score(target, truth) > 0.96 * clean.score(target, truth)


def test_only_a_shift_that_many_labels_share_is_added():
    rng = np.random.default_rng(0)
    z = rng.uniform(0.1, 1.5, N_ROWS)
    rough, usual = rng.normal(z, 0.015 * (1 + z)), Mistakes.usual(z)
    labels = np.r_[rng.uniform(0, 3, 100), z[100:]]
    np.testing.assert_array_equal(usual.with_common_shifts(labels, rough).ratios, usual.ratios)
    labels[100:260] = (1 + labels[100:260]) * 4341 / 2799 - 1
    found = usual.with_common_shifts(labels, rough).ratios
    assert found == pytest.approx([*usual.ratios, 4341 / 2799], rel=0.005)


def test_distant_labels_are_a_second_solution_only_if_their_galaxies_look_alike():
    rng = np.random.default_rng(0)
    rough = np.sort(rng.uniform(0.1, 1.5, N_ROWS))
    alike, unrelated = rough.copy(), rough.copy()
    alike[:300:5] = unrelated[:1800:30] = rng.normal(3, 0.1, 60)
    assert second_solution(alike, rough) == pytest.approx(3, abs=0.05)
    assert second_solution(unrelated, rough) is None
    assert second_solution(np.where(rough > 1.4, 1.6 * (1 + rough) - 1, rough), rough) is None


@pytest.mark.parametrize(("start", "slope", "seed"), [(2.6, 3, 2), (2.6, 3, 4), (2.3, 1, 5)])
def test_a_real_second_solution_survives(break_galaxies, start, slope, seed):
    """A fifth of the galaxies that look nearer than 0.3 are Lyman-break galaxies."""
    (X, z), rng = break_galaxies(N_ROWS, seed), np.random.default_rng(7)
    distant = (z < 0.3) & (rng.random(N_ROWS) < 0.2)
    estimator = trained(X, np.where(distant, rng.normal(start + slope * z, 0.05), z))
    target, looks = break_galaxies(2000, seed=1)
    beyond = estimator.predict_pdf(target)[:, estimator.grid_ > 2].sum(axis=1) / 100
    assert beyond[looks < 0.25].mean() == pytest.approx(0.2, abs=0.06)
    assert beyond[looks > 0.5].mean() < 0.005
    assert estimator.model_.record.wrong_share < 0.01


def test_noisy_faint_labels_help_and_more_so_with_their_errors(break_galaxies):
    (X, z), (target, truth) = break_galaxies(N_ROWS), break_galaxies(4000, seed=1)
    bright, faint = X[:, 3] < 21.3, target[:, 3] > 22
    z_errors = np.where(bright, 0, 0.06)
    labels = np.random.default_rng(7).normal(z, z_errors)
    spectra_alone, as_exact, with_errors = (
        score_pdfs(estimator.predict_pdf(target[faint]), estimator.grid_, truth[faint])
        for estimator in (
            trained(X[bright], z[bright]),
            trained(X, labels),
            trained(X, labels, y_err=z_errors),
        )
    )
    assert with_errors["cde"] < 1.15 * min(spectra_alone["cde"], as_exact["cde"])
    assert with_errors["pit_ks"] < as_exact["pit_ks"]


@pytest.mark.parametrize(
    ("share", "flat_share", "found"), [(0.05, 0.85, 0.85), (0.05, 0.2, 0.2), (0.002, 0.85, 0.5)]
)
def test_enough_unrelated_labels_show_how_flat_they_are(share, flat_share, found):
    rng = np.random.default_rng(0)
    z = rng.beta(2, 8, 100_000) * 4
    mistakes, unrelated = Mistakes.usual(z), rng.random(len(z)) < share
    flat = unrelated & (rng.random(len(z)) < flat_share)
    z[flat] = rng.uniform(z.min(), z.max(), flat.sum())
    mistakes.shares[-1] = share
    for _ in range(30):
        mistakes.learn_shape(unrelated[None], z, rate=1)
    assert mistakes.flat_share == pytest.approx(found, abs=0.03)
