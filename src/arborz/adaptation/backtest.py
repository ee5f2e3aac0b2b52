"""Measuring how far copies can be trusted, on the training set alone.

A quick model learns from the brighter half of the spectra and adapts to the photometry of the
fainter half. Another learns from the brighter half alone. The fainter half's redshifts judge both.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from arborz.adaptation.record import Backtest
from arborz.engine.arrays import Array
from arborz.evaluation.metrics import score_pdfs
from arborz.methods.joint.classifier import FluxClassifier
from arborz.methods.joint.forest import JointForest
from arborz.methods.joint.network_guess import NetworkGuess
from arborz.methods.joint.softmax import softmax
from arborz.pdfs.bins import Gridder, RedshiftBins
from arborz.training.labels import is_on_grid
from arborz.training.task import Fit, Task

BRIGHT_SHARE = 0.5
ROW_RANGE = (600, 16_000)  # of the training set: too few show nothing, and more are slow
SCORED_ROWS, LEAST_SCORED_ROWS = 4000, 100
PLAIN_DISCOUNT, TREE_DISCOUNT, MOST_TREE_WEIGHT = 0.25, 0.8, 0.55
MOST_PLAIN_RATIO = 0.2
USUAL_WEIGHTS: tuple[float, ...] = (0.85, 0.15, 0.3)
"""Where only copies cover: of the network that saw them, of the others, and of the trees."""


def run_backtest(
    task: Task, magnitudes: Array, usable: Array, quick_fit: Callable[[Task], Fit]
) -> tuple[tuple[float, ...], Backtest | None]:
    """The weights for galaxies that only copies cover, and the scores behind them.

    Parameters
    ----------
    task : Task
        The real task, with its target.
    magnitudes, usable : ndarray of shape (N,)
        Each row's reference magnitude, and whether its redshift is good enough to judge by.
    quick_fit : callable
        Trains, and adapts to any target, with no backtest of its own.
    """
    fewest, most = ROW_RANGE
    some, sample = np.arange(min(len(magnitudes), most)), task.sample
    # All rows of a galaxy go where its first does.
    _, first, galaxy = np.unique(sample.parents[some], return_index=True, return_inverse=True)
    cut = float(np.quantile(magnitudes[first], BRIGHT_SHARE))
    is_bright = (magnitudes[first] <= cut)[galaxy]
    bright, faint = some[is_bright], some[~is_bright]
    scored = faint[usable[faint] & is_on_grid(task.z[faint], task.grid)][:SCORED_ROWS]
    if len(first) < fewest or len(scored) < LEAST_SCORED_ROWS or task.target is None:
        return USUAL_WEIGHTS, None
    unadapted = replace(task[bright], target=None, progress=lambda fraction: None)
    target = replace(task.target, galaxies=sample.measurements[faint])
    fit, plain = quick_fit(replace(unadapted, target=target)), quick_fit(unadapted)
    assert isinstance(fit.classifier, FluxClassifier)
    forest, denoiser = fit.classifier.forest, fit.classifier.denoiser
    galaxies, z, points = sample.measurements[scored], task.z[scored], task.grid.points
    parts = _score_parts(forest, denoiser.inputs(denoiser.fluxes(galaxies)))
    weights = _carried_over(_best_weights(forest.baseline, parts, fit.bins.index(z)))

    def pdfs(P: Array, bins: RedshiftBins) -> Array:
        pdf = np.empty((len(z), task.grid.nzbins), np.float32)
        Gridder(bins, task.grid).fill(P, pdf)
        return pdf

    adapted, alone = (
        pdfs(_probabilities(forest.baseline, parts, each), fit.bins)
        for each in (weights, np.r_[1, 0, weights[2]])
    )
    # The adapted model's other network would not serve: one alone extrapolates too erratically.
    without = pdfs(plain.classifier.classify(galaxies, plain.bins)[0], plain.bins)
    foreseen = score_pdfs(
        adapted, points, draw_redshifts(adapted, points, np.random.default_rng(task.seed))
    )
    with_copies, without_copies, copies_alone = (
        score_pdfs(pdf, points, z) for pdf in (adapted, without, alone)
    )
    record = Backtest(cut, len(z), with_copies, without_copies, foreseen, copies_alone)
    return tuple(weights.tolist()), record


def _score_parts(forest: JointForest, inputs: Array) -> Array:
    """Shape (3, N, bins): the scores of the network that saw copies, the others, and the trees."""
    guess = forest.first_guess
    assert isinstance(guess, NetworkGuess)
    adapted, plain = (replace(guess, networks=n) for n in (guess.networks[:1], guess.networks[1:]))
    return np.array([adapted.scores(inputs), plain.scores(inputs), forest.tree_scores(inputs)])


def _best_weights(baseline: Array, parts: Array, y: Array) -> Array:
    """Those of least log loss, which is convex in them."""
    from scipy.optimize import minimize

    at_labels = parts[:, np.arange(len(y)), y].mean(axis=1)

    def loss(weights: Array) -> tuple[float, Array]:
        P = _probabilities(baseline, parts, weights)
        expected = parts.reshape(len(parts), -1) @ P.ravel() / len(y)
        return -np.log(P[np.arange(len(y)), y]).mean(dtype=float), expected - at_labels

    limits = {"maxfun": 15, "ftol": 1e-5}
    return np.asarray(
        minimize(loss, USUAL_WEIGHTS, jac=True, bounds=[(0.01, 1.3)] * 3, options=limits).x
    )


def _carried_over(best: Array) -> Array:
    """The weights for the real gap, from the best ones for the backtest's.

    The backtest's faint spectra were selected as the bright ones were, and lie close to them. That
    flatters the networks that saw no copies, which can go far astray over a wider gap.
    """
    adapted, plain, trees = best
    odds = min(PLAIN_DISCOUNT * (plain / adapted) ** 2, MOST_PLAIN_RATIO)
    total = np.clip((adapted + plain + 1) / 2, 0.8, 1.05)
    of_trees = min(TREE_DISCOUNT * trees, MOST_TREE_WEIGHT)
    return np.maximum([total / (1 + odds), total * odds / (1 + odds), of_trees], 0.01)


def _probabilities(baseline: Array, parts: Array, weights: Array) -> Array:
    P = np.tensordot(np.float32(weights), parts, 1)
    softmax(P, baseline)
    return P


def draw_redshifts(pdf: Array, points: Array, rng: np.random.Generator) -> Array:
    """A redshift from each PDF."""
    cumulative = pdf.cumsum(axis=1)
    cells = (cumulative < rng.random((len(pdf), 1)) * cumulative[:, -1:]).sum(axis=1)
    jitter = (points[1] - points[0]) * rng.uniform(-0.5, 0.5, len(pdf))
    return np.asarray((points[cells] + jitter).clip(points[0], points[-1]))
