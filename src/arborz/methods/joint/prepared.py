"""A training task in the joint method's terms."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from arborz.engine.arrays import Array
from arborz.methods.joint.copies import Labelled
from arborz.methods.joint.gauge_training import train_gauge
from arborz.methods.joint.projections import main_directions
from arborz.methods.joint.settings import JointSettings
from arborz.photometry.denoising import Denoiser
from arborz.training.folds import Fold, make_folds
from arborz.training.task import Task


@dataclass(frozen=True)
class Prepared:
    """What every step of the joint method's training reads.

    Attributes
    ----------
    task, settings
        What is to be learnt, and how.
    denoiser
        That of the training set.
    galaxies, inputs
        The task's rows, and their inputs of shape (N, inputs).
    main
        Shape (directions, filtered inputs): the reference magnitude, then the colours.
    folds
        Each has its own network, and its own trees in tuning.
    """

    task: Task
    settings: JointSettings
    denoiser: Denoiser
    galaxies: Labelled
    inputs: Array
    main: Array
    folds: list[Fold]

    @property
    def directions(self) -> Array:
        """Those of `main`, then one for each extra column."""
        return np.vstack([self.main, np.eye(self.denoiser.n_values)[self.denoiser.n_bands :]])

    @classmethod
    def of(cls, task: Task, settings: JointSettings) -> Self:
        """Learn the training set's noise, and divide it into folds."""
        sample = task.sample
        denoiser = Denoiser.fit(sample.measurements, settings.depth_range)
        # A slice, so that the sample does not keep the arrays that measuring makes.
        fluxes, errors = denoiser.fluxes(sample.measurements[:]), sample.drawn_errors
        galaxies = Labelled(fluxes, task.z.astype(np.float32), errors.astype(np.float32))
        if denoiser.noise.scatters and settings.gauge_steps:
            rng = np.random.default_rng([task.seed, settings.n_folds + 1])
            gauge = train_gauge(fluxes, denoiser, settings, rng, task.n_threads)
            denoiser = replace(denoiser, gauge=gauge)
        inputs = denoiser.inputs(fluxes)
        main = main_directions(inputs[:, : denoiser.n_values], denoiser.n_bands)
        folds = make_folds(sample, settings.n_folds, settings.holdout_size(sample.n_galaxies))
        return cls(task, settings, denoiser, galaxies, inputs, main, folds)
