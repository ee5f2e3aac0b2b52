"""Training a model without each fold, side by side, and estimating that fold with it."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from arborz.engine.arrays import Array
from arborz.engine.threads import row_blocks, thread_map
from arborz.model import BLOCK_ROWS, Model
from arborz.pdfs.summaries import Estimates
from arborz.photometry.measurements import Measurements
from arborz.training.job import TrainingJob
from arborz.validation.folds import Folds

log = logging.getLogger("arborz")


@dataclass(frozen=True)
class OutOfFold:
    """Every input row's PDF, from a model that has not seen its galaxy.

    Attributes
    ----------
    job : TrainingJob
        The rows.
    folds : Folds
        How they were divided.
    models : list of Model
        One for each fold. They are adapted to no target, and flag no training galaxy.
    estimates : Estimates
        In the order of the input.
    """

    job: TrainingJob
    folds: Folds
    models: list[Model]
    estimates: Estimates

    def estimate_again(self, rows: Array, galaxies: Measurements, n_threads: int) -> Estimates:
        """Estimate other measurements of these rows of the training sample, still out of fold."""
        models = [model.adapted(galaxies.photometry) for model in self.models]
        return _estimate(galaxies, self.folds.of_row[self.job.sample.rows[rows]], models, n_threads)


def estimate_out_of_fold(
    job: TrainingJob, folds: Folds, n_threads: int, progress: Callable[[float], object]
) -> OutOfFold:
    """Train and estimate each fold. The number of threads changes no result."""
    n_workers = min(n_threads, len(folds))
    threads_each = -(-n_threads // n_workers)
    done, lock, thread = np.zeros(len(folds)), threading.Lock(), threading.local()

    def train(fold: int) -> Model:
        def advance(fraction: float) -> None:
            with lock:
                done[fold] = fraction
                progress(float(done.mean()))

        thread.trains_fold = True
        sample = job.sample[folds.training[fold]]
        # Numbered afresh, so that not even the shuffle depends on the galaxies that are held out.
        sample = replace(sample, parents=np.unique(sample.parents, return_inverse=True)[1])
        model = job.train(sample, target=None, n_threads=threads_each, progress=advance)
        return replace(model, fingerprints=None)

    def is_from_elsewhere(record: logging.LogRecord) -> bool:
        return not hasattr(thread, "trains_fold")

    log.addFilter(is_from_elsewhere)  # each fold would say what the notes say once
    try:
        # Each training restores the limit that it found, which must not free the others' BLAS.
        with threadpool_limits(1):
            models = thread_map(train, range(len(folds)), n_workers)
    finally:
        log.removeFilter(is_from_elsewhere)
    return OutOfFold(job, folds, models, _estimate(job.columns, folds.of_row, models, n_threads))


def _estimate(
    X: Array | Measurements, folds: Array, models: list[Model], n_threads: int
) -> Estimates:
    n_rows, template = len(X), models[0].estimate(X[:0])
    estimates = Estimates(
        np.empty((n_rows, template.pdf.shape[1]), np.float32),
        {name: np.empty(n_rows, column.dtype) for name, column in template.summaries.items()},
    )
    for fold, model in enumerate(models):
        held = np.flatnonzero(folds == fold)
        for block in row_blocks(len(held), BLOCK_ROWS * n_threads):
            rows = held[block]
            part = model.estimate(X[rows], n_threads)
            estimates.pdf[rows] = part.pdf
            for name, column in part.summaries.items():
                estimates.summaries[name][rows] = column
    return estimates
