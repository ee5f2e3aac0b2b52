"""Training on the bright part of DC2 for all of it."""

import copy
import io
from dataclasses import replace

import numpy as np
import pytest

from arborz import ArborZ, ArborZError, Flags, model_file
from arborz.adaptation.backtest import run_backtest
from arborz.adaptation.record import Backtest
from arborz.evaluation.metrics import score_pdfs
from arborz.flags import OUT_OF_TRAINING
from arborz.methods.joint import adapting, specialist_training

LETTERS, I_BAND, CUT = "ugrizy", 3, 24.0
BANDS = [f"mag_{band}_lsst" for band in LETTERS]
ERRORS = [f"mag_err_{band}_lsst" for band in LETTERS]


def some_of(table, n_rows):
    rows = np.random.default_rng(0).permutation(len(table["redshift"]))[:n_rows]
    X = np.column_stack([table[name][rows] for name in BANDS + ERRORS])
    return X.astype(float), table["redshift"][rows]


@pytest.fixture(scope="module")
def spectra(dc2_train):
    X, z = some_of(dc2_train, 2400)
    return X[X[:, I_BAND] < CUT], z[X[:, I_BAND] < CUT]


@pytest.fixture(scope="module")
def target(dc2_test):
    return some_of(dc2_test, 1200)


@pytest.fixture(scope="module")
def train(spectra, tiny_joint):
    usual = replace(tiny_joint, hidden_layers=(32, 32), steps=(400,), fine_rows=0)

    def trained(n_threads=1, changes=(), **arguments):
        settings = replace(usual, **dict(changes))
        estimator = ArborZ(bands=BANDS, err_bands=ERRORS, joint=settings, n_threads=n_threads)
        return estimator.fit(*spectra, **arguments).model_

    return trained


def with_specialists(train, target, n_threads):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(specialist_training, "LEAST_STEPS", 1)
        return train(n_threads, {"specialist_share": 0.08}, target=target[0])


@pytest.fixture(scope="module")
def adapted(train, target):
    return with_specialists(train, target, n_threads=1)


@pytest.fixture(scope="module")
def plain(train):
    return train()


@pytest.fixture(scope="module")
def crowd(target):
    """In turn, rows lack nothing (twice), a band, two neighbours, two others, and all."""
    X, gaps = target[0][:300].copy(), [[], [], [1], [2, 3], [0, 4], range(6)]
    for k, gap in enumerate(gaps):
        X[k :: len(gaps), gap] = np.nan
    return X


def faint_log_loss(model, target):
    X, z = (each[target[0][:, I_BAND] > CUT + 0.5] for each in target)
    return score_pdfs(model.estimate(X).pdf, model.grid.points, z)["nll"]


def test_adapting_lowers_the_log_loss_beyond_the_spectra(adapted, plain, target):
    assert faint_log_loss(adapted, target) < faint_log_loss(plain, target) - 0.15


def test_the_flags_and_the_record_tell_what_covers_a_galaxy(adapted, target):
    X, magnitudes = target[0], target[0][:, I_BAND]
    flags = adapted.estimate(X).summaries["flags"]
    copied, uncovered = flags & Flags.ONLY_COPIES > 0, flags & OUT_OF_TRAINING > 0
    assert copied[magnitudes > CUT + 0.3].mean() > 0.95
    assert np.mean(flags & Flags.FAINTER_THAN_TRAINING > 0) < 0.01
    assert copied[magnitudes < CUT - 0.3].mean() < 0.02
    assert f"only copies cover {copied.mean():.1%}, and nothing covers {uncovered.mean():.1%}" in (
        adapted.describe()
    )
    assert adapted.record.adaptation.backtest.cut == pytest.approx(
        np.median(magnitudes[magnitudes < CUT]), abs=0.2
    )

    beyond = X[(magnitudes > 24.5) & (X[:, :6] < 99).all(axis=1)] + np.repeat([2.5, 0], 6)
    flags = adapted.estimate(beyond).summaries["flags"]
    assert (flags & Flags.FAINTER_THAN_TRAINING).all()
    assert not (flags & Flags.ONLY_COPIES).any()


def test_threads_and_saving_change_nothing(adapted, train, target, crowd):
    model_file.save(with_specialists(train, target, n_threads=2), "adapted.pkl")
    loaded = model_file.load("adapted.pkl")
    found, expected = loaded.estimate(crowd), adapted.estimate(crowd)
    np.testing.assert_equal((found.pdf, found.summaries), (expected.pdf, expected.summaries))
    assert loaded.describe() == adapted.describe()


@pytest.mark.parametrize("rows", [[0], [2], [3], [4], [5], slice(0, None, 6), slice(None, 7, -1)])
def test_a_pdf_does_not_depend_on_its_neighbours(adapted, crowd, rows):
    among, alone = adapted.estimate(crowd), adapted.estimate(crowd[rows])
    np.testing.assert_array_equal(alone.pdf, among.pdf[rows])
    np.testing.assert_equal(alone.summaries, {k: v[rows] for k, v in among.summaries.items()})


def changed(part, place, value):
    """A copy with one field replaced, which has passed no check."""
    name, _, rest = place.partition(".")
    part = copy.copy(part)
    object.__setattr__(part, name, changed(getattr(part, name), rest, value) if rest else value)
    return part


def test_any_number_of_folds_can_be_adapted(train, target):
    changes = {"n_folds": 12, "holdout_share": 0.02, "steps": (10,), "backtest": False}
    weights = train(changes=changes, target=target[0][:20]).classifier.forest.gap_weights
    assert np.mean(weights[:12]) == pytest.approx(1)


def test_a_specialist_serves_only_its_own_gap(adapted, crowd):
    general = changed(adapted, "classifier.forest.first_guess.specialists", None)
    differs = (adapted.estimate(crowd).pdf != general.estimate(crowd).pdf).any(axis=1)
    np.testing.assert_array_equal(differs, np.isin(np.arange(len(crowd)) % 6, [2, 3]))


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("classifier.forest.gap_weights", ()),
        ("classifier.forest.gap_weights", (1.0, 1.0)),
        ("classifier.forest.gap_weights", (1.0,) * 4),
        ("classifier.forest.first_guess.specialists.teams", ()),
        ("classifier.forest.first_guess.specialists.trusts", (1.0,)),
        ("classifier.forest.first_guess.specialists.shares", (1.0,)),
        ("classifier.forest.first_guess.specialists.gaps", tuple(range(11))),
        ("classifier.forest.first_guess.specialists.first_level", 15),
        ("classifier.forest.first_guess.specialists.first_level", -1),
        ("classifier.forest.first_guess.specialists.n_bands", 40),
        ("classifier.gaps", None),
        ("classifier.gaps.enough", 0.0),
        ("record.adaptation.weights", (1.0,)),
        ("record.adaptation.spectra_range", ()),
    ],
)
def test_a_damaged_model_is_refused(adapted, place, value):
    payload = model_file.to_payload(changed(adapted, place, value))
    with pytest.raises(ArborZError, match="model is a damaged"):
        model_file.from_payload(payload, None, "model")


def test_no_network_of_the_wrong_size_reaches_a_kernel(adapted):
    payload = model_file.to_payload(adapted)
    arrays = dict(np.load(io.BytesIO(payload["npz"])))
    keys = [key for key in arrays if "gaps" in key] + [k for k in arrays if "specialists" in k][:3]
    assert len(keys) == 6
    for key in keys:
        np.savez(buffer := io.BytesIO(), **arrays | {key: arrays[key][:-1]})
        with pytest.raises(ArborZError, match="model is a damaged"):
            model_file.from_payload(payload | {"npz": buffer.getvalue()}, None, "model")


@pytest.mark.parametrize("has_target", [False, True])
def test_simulations_help(train, adapted, plain, target, dc2_train, has_target):
    """Unseen galaxies of DC2 are a perfect simulation of it."""
    simulations = tuple(each[2400:] for each in some_of(dc2_train, 4400))
    model = train(target=target[0] if has_target else None, simulations=simulations)
    assert model.record.adaptation.n_simulated == 2000
    without = adapted if has_target else plain
    assert faint_log_loss(model, target) < faint_log_loss(without, target) - 0.02


def test_copies_that_lose_the_backtest_leave_the_plain_model(train, target, monkeypatch):
    worse, better = ({"cde": cde, "nll": 0, "nmad": 0, "out15": 0} for cde in (-8.0, -10.0))
    lost = Backtest(23.0, 500, worse, better, worse, worse)
    monkeypatch.setattr(adapting, "run_backtest", lambda *arguments: ((0.8, 0.1, 0.5), lost))
    quick = {"steps": (40,)}
    declined, plain = train(1, quick, target=target[0]), train(1, quick)
    np.testing.assert_array_equal(declined.estimate(target[0]).pdf, plain.estimate(target[0]).pdf)
    assert "not used" in declined.describe() and declined.record.copied_share == 0


@pytest.mark.parametrize(
    ("cde", "nll", "lost"), [(-9.6, -1.0, False), (-9.0, -1.55, True), (-9.0, -1.9, False)]
)
def test_blunter_copies_are_kept_if_they_mend_outliers(adapted, cde, nll, lost):
    alone, without = {"cde": cde, "nll": nll}, {"cde": -10.0, "nll": -1.5}
    backtest = Backtest(23.0, 500, alone, without, alone, alone)
    assert replace(adapted.record.adaptation, backtest=backtest).copies_lost == lost


def test_a_stray_network_does_not_flatter_the_copies(train, target, monkeypatch):
    """The backtest's score without copies is not that of the adapted model's second network."""

    def with_stray_network(fit):
        forest = fit.classifier.forest
        first, second = forest.first_guess.networks
        stray = replace(second, z_centre=second.z_centre + 1)
        guess = replace(forest.first_guess, networks=(first, stray))
        classifier = replace(fit.classifier, forest=replace(forest, first_guess=guess))
        return replace(fit, classifier=classifier)

    def run_twice(task, magnitudes, usable, quick_fit):
        def spoilt_fit(task):
            return with_stray_network(quick_fit(task)) if task.target else quick_fit(task)

        results.extend(run_backtest(task, magnitudes, usable, f) for f in (quick_fit, spoilt_fit))
        return results[0]

    results = []
    monkeypatch.setattr(adapting, "run_backtest", run_twice)
    train(1, {"steps": (40,)}, target=target[0])
    (_, usual), (_, spoilt) = results
    assert spoilt.with_copies["cde"] != usual.with_copies["cde"]
    assert spoilt.without_copies == usual.without_copies
