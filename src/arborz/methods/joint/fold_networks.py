"""The networks of the first guess, one for each fold, and their verdicts on the labels."""

import numpy as np

from arborz.adaptation.pool import PoolMaker
from arborz.engine.threads import thread_map
from arborz.methods.joint.label_likelihood import Verdicts
from arborz.methods.joint.network_training import TrainedNetwork, train_network
from arborz.methods.joint.prepared import Prepared

LONGER_BESIDE_COPIES = 3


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
