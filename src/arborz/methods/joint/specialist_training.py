"""Training the specialists for missing bands."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, cycle, islice

import numpy as np

from arborz.engine.network.fitting import learning_rates
from arborz.engine.threads import thread_map
from arborz.methods.joint.batches import BATCHES_AT_ONCE, Draw
from arborz.methods.joint.density_network import DensityNetwork
from arborz.methods.joint.network_training import Learner, TrainedNetwork
from arborz.methods.joint.prepared import Prepared
from arborz.methods.joint.specialists import Specialists, Team

# A small training set, or one gap among many bands, leaves a specialist little to gain.
LEAST_STEPS, MOST_BANDS = 59, 10
USUAL_GAP_SHARE, COUNTED_ROWS = 0.2, 20_000
GREATEST_RATE, WARM_UP_STEPS, SAME_DEPTH_SHARE = 0.011, 10, 0.9
PASSES, MOST_BATCHES = 2, 400  # making a batch takes a third as long as learning from it

Gap = tuple[int, ...]
"""The bands that are missing."""
Trainees = list[tuple[Gap, DensityNetwork]]


def specialist_jobs(
    prepared: Prepared, trained: list[TrainedNetwork], rng: np.random.Generator
) -> list[Callable[[], Trainees]]:
    """Jobs that between them give each network a specialist for each band, and each two neighbours.

    A gap that the training set knows well gets none.
    """
    n_steps = prepared.settings.specialist_steps(prepared.task.weights.sum())
    n_bands = prepared.denoiser.n_bands
    if n_steps < LEAST_STEPS or n_bands > MOST_BANDS:
        return []
    missing = ~prepared.galaxies.fluxes.observed.T[:COUNTED_ROWS]

    def is_wanted(gap: Gap) -> bool:
        is_possible = min(gap) >= 0 and max(gap) < n_bands and len(gap) < n_bands
        share = (missing == np.isin(range(n_bands), gap)).all(axis=1).mean()
        return is_possible and bool(share < USUAL_GAP_SHARE)

    def draws_for(k: int) -> list[Draw]:
        batches, n_batches = trained[k].batches, min(n_steps // PASSES + 1, MOST_BATCHES)
        settings = replace(batches.settings, same_depth_share=SAME_DEPTH_SHARE, gap_share=0)
        draws = replace(batches, settings=settings).draws(generators[k])
        return list(islice(draws, math.ceil(n_batches / BATCHES_AT_ONCE)))

    generators = rng.spawn(len(trained))
    jobs: list[Callable[[], Trainees]] = []
    for k, draws in enumerate(thread_map(draws_for, range(len(trained)), prepared.task.n_threads)):
        for band in range(n_bands):
            # A pair starts from the specialist for one of its bands, and its teammate from the
            # other's, so that they err differently.
            pair = (band - 1, band) if k % 2 else (band, band + 1)
            gaps = [gap for gap in ((band,), pair) if is_wanted(gap)]
            jobs.append(partial(_train_in_turn, trained[k], draws, gaps, n_steps))
    return jobs


def _train_in_turn(
    general: TrainedNetwork, draws: list[Draw], gaps: Sequence[Gap], n_steps: int
) -> Trainees:
    """The specialist for each gap goes on from the one before it."""
    network, trainees = general.network, []
    rates = learning_rates(GREATEST_RATE, WARM_UP_STEPS, n_steps)
    for gap in gaps:
        batches = chain.from_iterable(general.batches.dealt(draw, gap) for draw in draws)
        learner = Learner(network, general.mistakes, weight_decay=0)
        for rate, batch in zip(rates, cycle(batches), strict=False):
            learner.step(batch, rate)
        network = learner.network
        trainees.append((gap, network))
    return trainees


def in_teams(results: Sequence[Trainees], prepared: Prepared) -> Specialists | None:
    """The specialists from the results of `specialist_jobs`, in their order; or None."""
    teams: dict[int, Team] = {}
    for gap, network in chain.from_iterable(results):
        number = sum(1 << band for band in gap)
        teams[number] = (*teams.get(number, ()), network)
    if not teams:
        return None
    layout = prepared.denoiser.n_values, prepared.denoiser.n_bands
    return Specialists(tuple(teams.values()), tuple(teams), (1.0,) * len(teams), *layout)
