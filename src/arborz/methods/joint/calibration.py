"""Calibrating the bin probabilities: their blur, sharpness and stack."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy

from arborz.engine.arrays import Array
from arborz.evaluation.metrics import TruthTerms, cumulative, truth_terms
from arborz.grid import Grid
from arborz.methods.joint.boosting import Problem
from arborz.methods.joint.forest import JointForest
from arborz.methods.joint.settings import JointSettings
from arborz.pdfs.bins import Gridder, RedshiftBins
from arborz.training.labels import is_on_grid

STACKED_ROWS, STACK_STEPS, STACK_SMOOTHING = 30_000, 2, 3.0  # the last in bins


class Holdouts:
    """The held-out galaxies, on which the blur and the sharpness of the PDFs are chosen.

    Parameters
    ----------
    z, weights : ndarray of shape (N,)
        Their redshifts and weights.
    bins, grid, settings
        Those of the model.
    """

    def __init__(
        self, z: Array, weights: Array, bins: RedshiftBins, grid: Grid, settings: JointSettings
    ) -> None:
        self._on_grid = is_on_grid(z, grid)
        self._z, self._weights = z[self._on_grid], weights[self._on_grid]
        self._bins, self._grid, self._settings = bins, grid, settings

    def best_blur(self, P: Array) -> float:
        """The blur, in redshift, that gives bin probabilities P (N, bins) the lowest CDE loss."""
        if not len(self._z):
            return 0.0
        width = np.median(np.diff(self._bins.edges))
        return min(
            (float(width * blur) for blur in self._settings.blurs),
            key=lambda blur: np.average(self._terms(P, blur).cde, weights=self._weights),
        )

    def best_power(
        self, probabilities: Callable[[float], Array], blur: float, rounds: int
    ) -> float:
        """The power that makes the PIT as wide as a uniform one, as far as N galaxies show.

        Parameters
        ----------
        probabilities : callable
            Gives the bin probabilities, of shape (N, bins), for a power.
        blur : float
            From `best_blur`.
        rounds : int
            The number of trees behind the probabilities.
        """
        if not len(self._z):
            return 1.0
        settings, weights = self._settings, self._weights
        pits = (self._terms(probabilities(power), blur).pit for power in settings.powers)
        widths = [np.average(abs(pit - 0.5), weights=weights) for pit in pits]
        # Smoothed trees leave PDFs too wide, and the more so in the final forest. Networks do not.
        of_trees = min(rounds / settings.aim_rounds / settings.aim_share, 1)
        wanted = 0.25 + of_trees * (settings.pit_width - 0.25)
        measured = np.interp(wanted, widths, settings.powers)
        usual = 1 + of_trees * (settings.usual_power - 1)
        certainty = weights.sum() / (weights.sum() + settings.usual_power_weight)
        return float(usual + certainty * (measured - usual))

    def _terms(self, P: Array, blur: float) -> TruthTerms:
        pdf, points = np.empty((len(self._z), self._grid.nzbins), np.float32), self._grid.points
        Gridder(replace(self._bins, blur=blur), self._grid).fill(P[self._on_grid], pdf)
        return truth_terms(pdf, cumulative(pdf, points), points, self._z)


def with_true_stack(forest: JointForest, problem: Problem) -> JointForest:
    """Shift the baseline so that the training set's stacked PDFs follow its N(z).

    Sharpening takes probability from the redshifts that are only ever a second solution.
    """
    rows = slice(STACKED_ROWS)
    P, weights = forest.probabilities(problem.inputs[rows]), problem.weights[rows]
    counts, factors = np.bincount(problem.y[rows], weights, forest.n_bins), np.ones(forest.n_bins)
    for _ in range(STACK_STEPS):
        stack = (weights / (P @ factors)) @ P * factors
        true, stacked = (
            scipy.ndimage.gaussian_filter1d(each, STACK_SMOOTHING) + 1 for each in (counts, stack)
        )
        factors *= true / stacked
    return replace(forest, baseline=forest.baseline + np.log(factors).astype(np.float32))


def pit_of_bins(P: Array, y: Array) -> Array:
    """Shape (N,): the probability in P, of shape (N, bins), below the middle of each bin `y`."""
    rows = np.arange(len(y))
    return np.asarray(P.cumsum(axis=1)[rows, y] - P[rows, y] / 2)
