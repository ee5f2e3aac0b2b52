"""The networks of the first guess: one for each fold, and the specialists for missing bands."""

from collections.abc import Callable
from functools import partial

import numpy as np

from arborz.adaptation.pool import PoolMaker
from arborz.engine.threads import thread_map
from arborz.methods.joint.density_network import DensityNetwork
from arborz.methods.joint.label_likelihood import Verdicts
from arborz.methods.joint.network_training import TrainedNetwork, train_network
from arborz.methods.joint.prepared import Prepared

# A small training set, or one gap among many bands, leaves a specialist little to gain.
LEAST_SPECIALIST_STEPS, MOST_SPECIALISED_BANDS = 100, 10
LONGER_BESIDE_COPIES = 3
USUAL_GAP_SHARE, COUNTED_ROWS = 0.2, 20_000


def train_networks(prepared: Prepared, pool_maker: PoolMaker | None) -> list[TrainedNetwork]:
    """One for each fold. Only the first sees copies like the target."""
    task, denoiser = prepared.task, prepared.denoiser

    def train(k: int) -> TrainedNetwork:
        rows = prepared.folds[k].training
        n_galaxies = task.weights[rows].sum()
        n_steps = prepared.settings.network_steps(n_galaxies)
        if pool_maker is not None:
            # The others train longer too. The trees would otherwise learn to mend them, which
            # misleads where only the first has weight.
            longer = prepared.settings.network_steps(n_galaxies + pool_maker.n_lacking)
            n_steps = longer if k == 0 else min(longer, LONGER_BESIDE_COPIES * n_steps)
        return train_network(
            prepared.galaxies[rows],
            prepared.inputs[rows],
            task.weights[rows],
            prepared.directions,
            denoiser,
            prepared.settings,
            np.random.default_rng([task.seed, k]),
            lambda done: k == 0 and task.progress(0.5 * done),
            n_steps,
            pool_maker if k == 0 else None,
            task.n_threads // len(prepared.folds),
        )

    return thread_map(train, range(len(prepared.folds)), task.n_threads)


def judge_labels(
    prepared: Prepared, trained: list[TrainedNetwork], rng: np.random.Generator
) -> Verdicts:
    """The verdict on each label, by the network that has not seen it if there is one."""
    galaxies, inputs = prepared.galaxies, prepared.inputs
    verdicts = trained[0].judge(inputs, galaxies.z, galaxies.z_errors, rng)
    for network, fold in zip(trained[1:], prepared.folds[1:], strict=True):
        rows = fold.holdout
        theirs = network.judge(inputs[rows], galaxies.z[rows], galaxies.z_errors[rows], rng)
        for column, part in zip(verdicts, theirs, strict=True):
            column[rows] = part
    return verdicts


def specialist_jobs(
    prepared: Prepared, general: TrainedNetwork, rng: np.random.Generator
) -> dict[int, Callable[[], DensityNetwork]]:
    """By gap, as `Specialists` numbers them, the work of training its specialist.

    The gaps are each band and each two neighbours, but not one that the training set knows well.
    """
    n_steps = prepared.settings.specialist_steps(prepared.task.weights.sum())
    n_bands = prepared.denoiser.n_bands
    if n_steps < LEAST_SPECIALIST_STEPS or n_bands > MOST_SPECIALISED_BANDS:
        return {}
    missing, jobs = ~prepared.galaxies.fluxes.observed.T[:COUNTED_ROWS], {}
    for gap in (range(b, b + size) for size in (1, 2) for b in range(n_bands + 1 - size)):
        share = (missing == np.isin(range(n_bands), gap)).all(axis=1).mean()
        if len(gap) < n_bands and share < USUAL_GAP_SHARE:
            number = sum(1 << band for band in gap)
            jobs[number] = partial(general.specialised, list(gap), n_steps, rng.spawn(1)[0])
    return dict(jobs)
