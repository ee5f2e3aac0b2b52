"""Fitting the fading to noisy copies of the training galaxies."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from arborz.engine.arrays import Array
from arborz.methods.joint.boosting import Problem
from arborz.methods.joint.calibration import pit_of_bins
from arborz.methods.joint.copies import at_random_depths
from arborz.methods.joint.fading import Fading
from arborz.methods.joint.forest import JointForest
from arborz.methods.joint.prepared import Prepared
from arborz.methods.joint.softmax import softmax

COPIES_EACH, HELD_COPIES, STACKED_COPIES = 3, 3000, 15_000  # of a galaxy, a holdout, and in all
LEAST_TREE_WEIGHT = 0.02
SHARPENINGS = (0.85, 1.0, 1.1, 1.25)
SEARCH = {"maxfun": 20, "ftol": 1e-5}
USUAL_SENSITIVITY = 4.0
PRIOR_STRENGTH = 0.3  # in log likelihood, for each e-fold of a sensitivity
SHIFT_STEPS, SHIFT_RATE, SHIFT_SMOOTHING = 6, 1.3, 1 / 24  # the last as a share of the bins


def fit_fading(
    forests: list[JointForest], prepared: Prepared, problem: Problem, rng: np.random.Generator
) -> Fading:
    """Fit the weights to noisy copies of the holdouts, each under the forest that never saw it.

    Parameters
    ----------
    forests : list of JointForest
        One for each fold.
    prepared, problem
        The training set.
    rng : numpy.random.Generator
        For the noise.

    Returns
    -------
    Fading
        It has no shift yet.
    """
    parts = []
    for forest, fold in zip(forests, prepared.folds, strict=True):
        rows, inputs = _noisy_copies(fold.holdout, HELD_COPIES, prepared, rng)
        parts.append((rows, inputs, forest.first_guess.scores(inputs), forest.tree_scores(inputs)))
    rows, inputs, guess, trees = map(np.concatenate, zip(*parts, strict=True))
    scores = problem.baseline, guess, trees
    labels = problem.y[rows], problem.weights[rows]
    return _best_fading(inputs, prepared.denoiser.n_values, scores, *labels, forests[0].power)


def with_true_noisy_stack(forest: JointForest, prepared: Prepared, problem: Problem) -> JointForest:
    """Give the fading a shift, so that the stacked PDFs of noisy copies follow their N(z).

    The filter draws a noisy galaxy toward the middle of the locus, where the trees have learnt that
    rare redshifts are rarer still.
    """
    fading, rng = forest.fading, np.random.default_rng([prepared.task.seed, STACKED_COPIES])
    assert fading is not None
    rows, inputs = _noisy_copies(np.arange(len(problem.y)), STACKED_COPIES, prepared, rng)
    scores = np.log(forest.probabilities(inputs) + np.float32(1e-20))
    amounts = (1 - fading.clearness(inputs)).astype(np.float32)
    weights, n_bins = (amounts * problem.weights[rows]).astype(np.float32), forest.n_bins

    def smoothed(counts: Array) -> Array:
        return np.asarray(gaussian_filter1d(counts, SHIFT_SMOOTHING * n_bins) + 1, np.float32)

    true = smoothed(np.bincount(problem.y[rows], weights, n_bins))
    for _ in range(SHIFT_STEPS):
        P = scores.copy()
        softmax(P, np.zeros_like(true), shift=fading.noisy_shift, amounts=amounts)
        step = SHIFT_RATE * np.log(true / smoothed(np.einsum("n,nk->k", weights, P)))
        fading = replace(fading, noisy_shift=fading.noisy_shift + step)
    return replace(forest, fading=fading)


def _noisy_copies(
    rows: Array, most: int, prepared: Prepared, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The parent and the inputs of each copy."""
    denoiser, rows = prepared.denoiser, np.resize(rows, min(most, COPIES_EACH * len(rows)))
    gap_share = 0.25 if denoiser.noise.has_errors.any() else 0.8
    settings = replace(prepared.settings, same_depth_share=0.2, gap_share=gap_share)
    fluxes = at_random_depths(prepared.galaxies.fluxes[rows], denoiser, settings, rng)
    return rows, denoiser.inputs(fluxes)


def _best_fading(
    inputs: Array,
    first_level: int,
    scores: tuple[Array, Array, Array],
    y: Array,
    weights: Array,
    power: float,
) -> Fading:
    """`scores` are the log of the N(z), then the first guess's and the trees', each (N, bins)."""
    from scipy.optimize import minimize

    (baseline, *parts), rows = scores, np.arange(len(y))
    squares = np.square(inputs[:, first_level:], dtype=float)

    def probabilities(guess: Array, trees: Array) -> Array:
        P: Array = (guess / trees).astype(np.float32)[:, None] * parts[0]
        P += parts[1]
        softmax(P, baseline, trees)
        return P

    def loss(parameters: Array) -> tuple[float, Array]:
        both, noisy, sensitivities = parameters[0], parameters[1:3, None], np.exp(parameters[3:])
        clear = 1 / (1 + squares @ sensitivities)
        P = probabilities(*(noisy + (both - noisy) * clear))
        slopes = weights * [np.einsum("nk,nk->n", P, part) - part[rows, y] for part in parts]
        in_clear, strays = (slopes * (both - noisy)).sum(axis=0), parameters[3:] - start[3:]
        value = PRIOR_STRENGTH * strays @ strays / 2 - weights @ np.log(P[rows, y] + 1e-20)
        in_logs = PRIOR_STRENGTH * strays - (in_clear * clear**2) @ squares * sensitivities
        return value, np.r_[slopes.sum(axis=0) @ clear, slopes @ (1 - clear), in_logs]

    start = np.r_[1, 1, 0.2, np.log(USUAL_SENSITIVITY / squares.max(axis=0).clip(1) ** 1.5)]
    bounds = [(0.7, 1.5), (0.85, 1.2), (LEAST_TREE_WEIGHT, 1)] + [(-4, 7)] * squares.shape[1]
    # The loss curves far more in the weights than in the logs, which would slow the search.
    units = np.r_[0.03, 0.03, 0.06, np.ones(squares.shape[1])]

    def scaled_loss(scaled: Array) -> tuple[float, Array]:
        value, gradient = loss(scaled * units)
        return value, gradient * units

    limits = np.divide(bounds, units[:, None])
    search = minimize(scaled_loss, start / units, jac=True, bounds=limits, options=SEARCH)
    best = search.x * units

    def sharpened(factor: float) -> Fading:
        guess, trees = (factor * best[1:3]).tolist()
        return Fading(first_level, np.exp(best[3:]), guess, trees, np.zeros_like(baseline))

    # The log loss favours wide PDFs, so the PIT sets the final sharpness, as it does `power`.
    clear, widths = sharpened(1).clearness(inputs), []
    for factor in SHARPENINGS:
        pit = pit_of_bins(probabilities(*sharpened(factor).weights(clear, power)), y)
        of_noisy = weights * np.minimum(1 - clear, 0.5) + 1e-9
        widths.append(np.average(abs(pit - 0.5), weights=of_noisy))
    return sharpened(float(np.interp(0.25, widths, SHARPENINGS)))
