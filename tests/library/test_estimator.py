"""The scikit-learn estimator, on a problem whose posterior is known."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from arborz import ArborZ, ArborZError, Flags, model_file
from arborz.evaluation.metrics import score_pdfs
from arborz.grid import Grid

NOISE = 0.06
OPTIONS = {"zmax": 2.0, "nzbins": 201}
POINTS = np.linspace(0, 2, 201)
INSIDE = (POINTS > 0.2) & (POINTS < 1.8)


def colours_at(z):
    return np.stack([np.sin(3 * z), 0.5 * np.abs(z - 1)], axis=-1)


def galaxies(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    z, middle = rng.uniform(0.2, 1.8, n_rows), rng.normal(23, 0.7, n_rows)
    colours = colours_at(z) + rng.normal(0, NOISE, (n_rows, 2))
    return np.column_stack([middle + colours[:, 0], middle, middle - colours[:, 1]]), z


def posterior(X, prior=INSIDE):
    likelihood = norm.pdf(-np.diff(X)[:, None], colours_at(POINTS), NOISE)
    return np.nan_to_num(likelihood, nan=1).prod(axis=2) * prior


def cde(pdf, z):
    return score_pdfs(pdf, POINTS, z)["cde"]


@pytest.fixture(scope="module")
def fitted():
    return ArborZ(**OPTIONS).fit(*galaxies(4000))


@pytest.mark.parametrize("gone", [[], [0], [2]])
def test_pdfs_come_close_to_the_true_posterior(fitted, gone):
    X, z = galaxies(20_000, seed=1)  # with fewer, chance alone adds much to the KS
    X[:, gone] = np.nan
    scores = score_pdfs(fitted.predict_pdf(X), POINTS, z)
    assert scores["cde"] < (0.9 if gone else 0.96) * cde(posterior(X), z)
    assert scores["pit_ks"] < 0.04


def test_a_prior_undoes_a_selection_on_redshift():
    X, z = galaxies(9000)
    kept = np.random.default_rng(2).random(len(z)) < np.exp(-2 * (z - 0.2))
    estimator = ArborZ(**OPTIONS).fit(X[kept, 1:], z[kept])  # one colour: two redshifts fit
    X, z = galaxies(3000, seed=1)
    plain, corrected = (estimator.estimate(X[:, 1:], prior) for prior in (None, INSIDE))
    assert np.mean(plain.summaries["zmean"] - z) < -0.2
    assert abs(np.mean(corrected.summaries["zmean"] - z)) < 0.03
    assert score_pdfs(corrected.pdf, POINTS, z)["pit_ks"] < 0.04


def test_weights_undo_a_selection_on_redshift():
    X, z = galaxies(6000)
    chance = np.exp(-1.2 * (z - 0.2))
    kept = np.random.default_rng(2).random(len(z)) < chance
    estimator = ArborZ(**OPTIONS).fit(X[kept, 1:], z[kept], 1 / chance[kept])
    assert abs(np.mean(estimator.estimate(X[:, 1:]).summaries["zmean"] - z)) < 0.03


def test_a_weight_of_two_is_a_repeated_row(tiny_joint):
    X, z = galaxies(400)
    weights = np.tile([1, 2], 200)
    weighted = ArborZ(**OPTIONS, joint=tiny_joint).fit(X, z, weights)
    repeated = clone(weighted).fit(np.repeat(X, weights, axis=0), np.repeat(z, weights))
    np.testing.assert_array_equal(weighted.predict_pdf(X), repeated.predict_pdf(X))


def test_extra_columns_are_used():
    def table(seed):
        X, z = galaxies(1500, seed)
        noise = np.random.default_rng(seed + 9).normal(0, 0.1, len(z))
        return pd.DataFrame({"r": X[:, 1], "i": X[:, 2], "size": 1e5 * np.exp(z + noise)}), z

    (train, z), (test, truth) = table(0), table(1)
    options = OPTIONS | {"bands": ["r", "i"]}
    plain = ArborZ(**options).fit(train, z).score(test, truth)
    with_size = ArborZ(**options, extra_columns=["size"]).fit(train, z)
    assert with_size.score(test, truth) > 1.5 * plain
    assert with_size.model_.record.importances[2] > 0.3
    assert with_size.score(test.assign(size=np.nan), truth) > 0.8 * plain


def test_a_single_band():
    rng = np.random.default_rng(0)
    z = rng.uniform(0.2, 1.8, 3000)
    X = rng.normal(21 + 2 * z, 0.2)[:, None]
    pdf = ArborZ(**OPTIONS).fit(X[:1000], z[:1000]).predict_pdf(X[1000:])
    exact = norm.pdf(X[1000:], 21 + 2 * POINTS, 0.2) * INSIDE
    assert cde(pdf, z[1000:]) < 0.95 * cde(exact, z[1000:])


def test_many_noisy_bands_beat_a_few_of_them():
    rng = np.random.default_rng(0)
    z, wavelength = rng.uniform(0.2, 1.8, 2500), np.linspace(0, 2, 30)
    X = 23 - np.tanh(2 * (wavelength - z[:, None])) + rng.normal(0, 0.2, (len(z), 30))
    many, few = (
        ArborZ(**OPTIONS).fit(X[:1500, ::step], z[:1500]).score(X[1500:, ::step], z[1500:])
        for step in (1, 5)
    )
    assert many > 1.3 * few


def test_one_seed_gives_one_model_whatever_the_threads(tiny_joint):
    X, z = galaxies(600)
    X[::5, 0] = -99
    X = np.hstack([X, np.random.default_rng(0).uniform(0.03, 0.06, X.shape)])
    options = {"bands": list("gri"), "err_bands": ["g_err", "r_err", "i_err"], "n_forests": 3}
    # The networks have their usual size, at which BLAS would use threads.
    options |= OPTIONS | {"joint": replace(tiny_joint, hidden_layers=(64, 64))}
    one, two, three, reseeded = (
        model_file.to_payload(ArborZ(**options, n_threads=n, random_state=seed).fit(X, z).model_)
        for n, seed in ((1, 0), (2, 0), (3, 0), (1, 1))
    )
    assert one == two == three != reseeded


def test_a_pdf_does_not_depend_on_its_row_or_neighbours(small_model, test_arrays):
    rng = np.random.default_rng(0)
    X = test_arrays[0][::7].copy()
    X[rng.random(X.shape) < 0.1] = -99
    X[::50] += 3
    original, whole = X.copy(), small_model.estimate(X, 1)
    for rows in (
        rng.permutation(len(X)),
        np.arange(100, 177),
        *rng.integers(len(X), size=(40, 1)),
        [50],
    ):
        part = small_model.estimate(X[rows], 3)
        np.testing.assert_array_equal(part.pdf, whole.pdf[rows])
        for name, column in part.summaries.items():
            np.testing.assert_array_equal(column, whole.summaries[name][rows])
    np.testing.assert_array_equal(X, original)


def test_any_row_gets_a_proper_pdf(small_model):
    rng = np.random.default_rng(0)
    odd = [99, -99, np.nan, np.inf, -np.inf, 0, 1e300, 11, 38, 24, 24.5]
    estimates = small_model.estimate(rng.choice(odd, (2000, 6)))
    assert (estimates.pdf > 0).all()
    np.testing.assert_allclose(np.trapezoid(estimates.pdf, dx=0.01), 1, atol=1e-4)
    assert all(np.isfinite(column).all() for column in estimates.summaries.values())
    assert small_model.estimate(np.empty((0, 6))).pdf.shape == (0, 301)


def test_flags(fitted):
    usual = 23 + np.array([np.sin(1.5), 0, -0.25])  # z = 0.5
    X = np.array(
        [usual, usual + 4, usual - 4, usual + 3 * np.eye(3)[0], [np.nan, 23, 22.75], [-99] * 3]
    )
    estimates = fitted.estimate(X)
    flags = estimates.summaries["flags"]
    assert flags[0] == 0
    assert flags[1] & Flags.FAINTER_THAN_TRAINING and flags[2] & Flags.BRIGHTER_THAN_TRAINING
    assert flags[3] & Flags.UNUSUAL_COLOURS
    assert flags[4] == Flags.UNOBSERVED_BAND | Flags.MULTIPLE_PEAKS
    assert flags[5] == Flags.UNOBSERVED_BAND | Flags.NO_USABLE_BAND
    # With no band the PDF is the training N(z), which is flat from 0.2 to 1.8.
    cdf = np.cumsum(estimates.pdf[5]) / 100
    np.testing.assert_allclose(cdf, np.clip((POINTS - 0.2) / 1.6, 0, 1), atol=0.03)
    for grid, expected in ((Grid(0, 1, 51), 0), (Grid(0.6, 2, 51), Flags.OUTSIDE_GRID)):
        lost = fitted.model_.adapted(grid=grid).estimate(X[:1]).summaries["flags"][0]
        assert lost & Flags.OUTSIDE_GRID == expected


def test_non_detections_do_not_move_the_faint_bound(tiny_joint):
    X, z = galaxies(500)
    X[:25, 1] = 99
    estimator = ArborZ(**OPTIONS, joint=tiny_joint).fit(X, z)
    assert estimator.model_.coverage.faintest == pytest.approx(X[25:, 1].max(), abs=0.3)
    flags = estimator.estimate([X[0], [25.7] * 3, [27] * 3]).summaries["flags"]
    assert list(flags & Flags.FAINTER_THAN_TRAINING > 0) == [False, True, True]


@pytest.mark.parametrize("method", ["joint", "classic"])
@pytest.mark.parametrize("n_bands", [1, 20])
def test_smallest_training_set_with_no_complete_row(method, n_bands):
    rng = np.random.default_rng(0)
    z = rng.uniform(0.2, 1.8, 100)
    X = 20 + z[:, None] * np.linspace(2, 3, n_bands) + rng.normal(0, 0.05, (100, n_bands))
    gaps = X.copy()
    if n_bands > 1:
        gaps[::2, 0] = gaps[1::2, 1] = -99
    assert np.median(abs(ArborZ(method, **OPTIONS).fit(gaps, z).predict(X) - z)) < 0.25


def test_scikit_learn_tools(fitted):
    X, z = galaxies(600)
    assert clone(fitted).get_params() == fitted.get_params()
    with pytest.raises(NotFittedError):
        clone(fitted).predict(X)
    pipeline = make_pipeline(StandardScaler(), clone(fitted))
    assert (cross_val_score(pipeline, X, z, cv=2) > 4).all()
    assert fitted.score(X, z) == pytest.approx(-cde(fitted.predict_pdf(X), z), rel=1e-4)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(X), fitted.predict(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "forest"}, "method"),
        ({"nzbins": 10**6}, "nzbins"),
        ({"zmin": 4}, "zmin"),
        ({"ref_band": "k"}, "ref_band"),
        ({"bands": ["g", "r"]}, "one column for each of g, r"),
        ({"mag_limits": {"k": 25}}, "mag_limits"),
        ({"n_threads": 0}, "n_threads"),
        ({"random_state": -1}, "seed"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ArborZError, match=message):
        ArborZ(**options).fit(*galaxies(200))


def test_the_library_imports_no_rail():
    code = "import sys, arborz; assert 'numba' not in sys.modules; arborz.ArborZ; "
    code += "assert not {'rail', 'ceci', 'qp'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
