"""From the score distributions of signal and background to the signal probability P_S.

P_S = f yS / (f yS + (1 - f) yB) needs only the ratio of the two densities, yS / yB. A bin has too few
held-out signal galaxies for a free-form density, so the log of the ratio is a straight line in the
score, as AdaBoost's theory has it, and each bin's line is drawn towards that of all the bins.
"""

import numpy as np
from scipy.special import expit, logit

from arborz.arrays import Array

CELLS = 64
NEWTON_STEPS = 30
# The inverse variances of a line's slope (per standard deviation of the scores) and intercept.
POOLED_STIFFNESS = 0.1
BIN_STIFFNESS = 4.0


def calibrate(
    scores: Array, signal: Array, background: Array, signal_fractions: Array
) -> tuple[Array, Array]:
    """The slope and intercept, for each bin, of the log odds of P_S against the score.

    scores, signal and background have shape (bins, N). The last two hold a galaxy's weight where
    it belongs to that class of that bin, and zero elsewhere.
    """
    spreads = scores.std(axis=1, dtype=float)
    informative = spreads > 1e-6
    units = np.where(informative, spreads, np.inf)
    standard = scores / units[:, None]

    # The score distributions, as histograms on common cells.
    lowest, width = standard.min(), max(np.ptp(standard), 1e-6) / (CELLS - 1)
    cells = np.rint((standard - lowest) / width).astype(np.intp)
    cells += CELLS * np.arange(len(scores))[:, None]
    counts = np.array(
        [np.bincount(cells.ravel(), w.ravel(), len(scores) * CELLS) for w in (signal, background)]
    ).reshape(2, len(scores), CELLS)
    counts[:, ~(informative & counts.any(axis=2).all(axis=0))] = 0
    design = np.column_stack([lowest + width * np.arange(CELLS), np.ones(CELLS)])

    pooled = _fit_lines(design, counts.sum(axis=1, keepdims=True), np.zeros(2), POOLED_STIFFNESS)
    lines = _fit_lines(design, counts, pooled[0], BIN_STIFFNESS) * informative[:, None]
    slopes, intercepts = lines[:, 0].clip(0) / units, lines[:, 1] + logit(signal_fractions)
    return slopes.astype(np.float32), intercepts.astype(np.float32)


def _fit_lines(design: Array, counts: Array, prior: Array, stiffness: float) -> Array:
    """Shape (bins, 2): ln(yS / yB) by logistic regression on histograms (2, bins, CELLS)."""
    signal, both = counts[0], counts.sum(axis=0)
    totals = counts.sum(axis=2, keepdims=True) + 1e-9
    class_log_odds = np.log(totals[0] / totals[1])
    lines = np.tile(prior, (len(signal), 1))
    for _ in range(NEWTON_STEPS):
        p = expit(lines @ design.T + class_log_odds)
        gradient = (signal - both * p) @ design - stiffness * (lines - prior)
        hessian = (design.T * (both * p * (1 - p))[:, None]) @ design + stiffness * np.eye(2)
        step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        lines += step / np.maximum(abs(step).max(axis=1, keepdims=True), 1)
    return lines
