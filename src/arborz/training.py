"""From a training set to a model, by either method."""

from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version

import numpy as np
from threadpoolctl import threadpool_limits

from arborz.arrays import Array
from arborz.coverage import ColourDensity, Coverage
from arborz.fitting import Fit, Task
from arborz.grid import Grid
from arborz.inputs import Scaling, with_colours
from arborz.metrics import score_pdfs
from arborz.mixture.missing import draw_missing, fit_with_gaps
from arborz.model import Model
from arborz.record import Record
from arborz.reweighting import match_target
from arborz.training_set import TrainingSet
from arborz.version import __version__

IMPORTANCE_ROWS = 500


def train(
    training_set: TrainingSet,
    grid: Grid,
    method: str,
    fit_method: Callable[[Task], Fit],
    target: Array | None,
    seed: int,
    n_threads: int,
    progress: Callable[[float], object],
) -> Model:
    """`target`, if given, holds the columns of unlabelled galaxies that the weights should match."""
    photometry, rng = training_set.photometry, np.random.default_rng(seed)
    order = rng.permutation(len(training_set.z))
    X, z, weights = training_set.columns[order], training_set.z[order], training_set.weights[order]

    # BLAS and OpenMP add in an order that depends on their thread count.
    with threadpool_limits(1):
        scaling = Scaling.fit(X, photometry)
        values = scaling.values(X, photometry)
        mixture = fit_with_gaps(values, photometry, rng)
        inputs = with_colours(draw_missing(mixture, values, 1)[:, 0], photometry)
        coverage = Coverage.fit(inputs, ColourDensity(mixture, photometry).surprise(inputs))
        uncovered = None
        if target is not None:
            weights, uncovered = match_target(
                inputs, weights, target, photometry, scaling, mixture, seed
            )
        weights = weights * weights.sum() / np.square(weights).sum()
        fit = fit_method(Task(inputs, z, weights, grid, seed, n_threads, progress))

    versions = {name: version(name) for name in ("numpy", "numba", "scikit-learn")}
    record = Record(
        method,
        len(z),
        fit.settings | {"seed": seed},
        {"arborz": __version__} | versions,
        uncovered_share=uncovered,
    )
    judge = Model(
        photometry, grid, scaling, mixture, coverage, fit.bins, fit.holdout_forest, record
    )
    record = _assessed(judge, X[fit.holdout], z[fit.holdout], n_threads)
    progress(1.0)
    return replace(judge, forest=fit.forest, record=record)


def _assessed(model: Model, X: Array, z: Array, n_threads: int) -> Record:
    """The model's record, with its scores and importances on galaxies that it has not seen."""
    photometry = model.photometry

    def scores(X: Array) -> dict[str, float]:
        return score_pdfs(model.estimate(X, n_threads).pdf, model.grid.points, z[: len(X)])

    some = X[:IMPORTANCE_ROWS]
    baseline, importances = scores(some)["nll"], []
    for name in photometry.bands + photometry.extra_columns:
        without = some.copy()
        without[:, photometry.columns.index(name)] = photometry.nonobserved_val
        importances.append(scores(without)["nll"] - baseline)
    return replace(model.record, holdout_scores=scores(X), importances=tuple(importances))
