"""Putting the first guess together from trained networks, and mixtures where they help."""

from dataclasses import replace

import numpy as np

from arborz.engine.mixture.gaussians import Mixture
from arborz.methods.joint.blended_guess import BlendedGuess
from arborz.methods.joint.boosting import Problem
from arborz.methods.joint.mixture_guess import MixtureGuess
from arborz.methods.joint.network_guess import NetworkGuess
from arborz.methods.joint.network_training import TrainedNetwork
from arborz.methods.joint.prepared import Prepared
from arborz.methods.joint.softmax import softmax
from arborz.methods.joint.specialists import Specialists
from arborz.methods.protocols import Guess
from arborz.photometry.coverage import MAGNITUDE_TAIL


def first_guess(
    trained: list[TrainedNetwork],
    mixture_share: float,
    prepared: Prepared,
    problem: Problem,
    specialists: Specialists | None = None,
) -> Guess:
    """The guess of these networks, with that share for the mixtures of their bootstraps."""
    bins, settings, n_values = problem.bins, problem.settings, prepared.denoiser.n_values
    densities, networks = bins.shares / np.diff(bins.edges), tuple(t.network for t in trained)
    guess = NetworkGuess(networks, bins.edges, densities, settings.trust, settings.floor)
    guess = replace(guess, specialists=specialists)
    if not mixture_share:
        return guess
    mixtures = MixtureGuess(
        np.pad(prepared.directions, ((0, 0), (0, guess.n_inputs - n_values))).astype(np.float32),
        Mixture.pool([each.mixture for each in trained if each.mixture is not None]),
        bins.centres.astype(np.float32),
        densities.astype(np.float32),
        settings.trust,
        settings.floor,
    )
    bounds = np.quantile(prepared.inputs[:, 0], [MAGNITUDE_TAIL, 1 - MAGNITUDE_TAIL])
    levels = n_values, 2 * n_values
    return BlendedGuess(
        guess, mixtures, mixture_share, levels, reference_bounds=tuple(bounds.tolist())
    )


def best_mixture_share(
    trained: list[TrainedNetwork], prepared: Prepared, problem: Problem
) -> float:
    """The usual share, or 0 if the holdouts clearly prefer the networks alone."""
    settings = problem.settings

    def loss(share: float) -> float:
        terms, weights = [], []
        for network, fold in zip(trained, prepared.folds, strict=True):
            rows = fold.holdout
            P = first_guess([network], share, prepared, problem).scores(problem.inputs[rows])
            softmax(P, problem.baseline)
            terms.append(-np.log(P[np.arange(len(P)), problem.y[rows]]))
            weights.append(problem.weights[rows])
        return float(np.average(np.hstack(terms), weights=np.hstack(weights)))

    share = settings.mixture_share
    return share if loss(share) < loss(0) + settings.mixture_allowance else 0.0
