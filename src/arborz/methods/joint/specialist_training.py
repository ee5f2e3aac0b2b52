"""Training the specialists for missing bands, and calibrating them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, cycle, islice

import numpy as np

from arborz.engine.arrays import Array
from arborz.engine.network.fitting import learning_rates
from arborz.engine.threads import thread_map
from arborz.methods.joint.batches import BATCHES_AT_ONCE, Draw
from arborz.methods.joint.boosting import Problem
from arborz.methods.joint.calibration import pit_of_bins
from arborz.methods.joint.density_network import DensityNetwork
from arborz.methods.joint.forest import JointForest
from arborz.methods.joint.network_training import Learner, TrainedNetwork
from arborz.methods.joint.prepared import Prepared
from arborz.methods.joint.specialists import Specialists, Team

# A small training set, or one gap among many bands, leaves a specialist little to gain.
LEAST_STEPS, MOST_BANDS = 59, 10
USUAL_GAP_SHARE, COUNTED_ROWS = 0.2, 20_000
GREATEST_RATE, WARM_UP_STEPS, SAME_DEPTH_SHARE = 0.011, 10, 0.9
PASSES, MOST_BATCHES = 2, 400  # making a batch takes a third as long as learning from it
PIT_WIDTH_PER_E_FOLD = 1 / (4 * np.pi)  # of the power on a Gaussian PDF
TRUST_RANGE = (0.8, 1.25)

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
        batches = trained[k].batches
        settings = replace(batches.settings, same_depth_share=SAME_DEPTH_SHARE, gap_share=0)
        n_draws = -(-min(n_steps // PASSES + 1, MOST_BATCHES) // BATCHES_AT_ONCE)
        return list(islice(replace(batches, settings=settings).draws(generators[k]), n_draws))

    generators, jobs = rng.spawn(len(trained)), []
    for k, draws in enumerate(thread_map(draws_for, range(len(trained)), prepared.task.n_threads)):
        for band in range(n_bands):
            # A pair starts from the specialist for one of its bands, and its teammate from the
            # other's, so that they err differently.
            pair = (band - 1, band) if k % 2 else (band, band + 1)
            gaps = [gap for gap in ((band,), pair) if is_wanted(gap)]
            jobs.append(partial(_train_in_turn, trained[k], draws, gaps, n_steps))
    return list(jobs)


def _train_in_turn(
    general: TrainedNetwork, draws: list[Draw], gaps: Sequence[Gap], n_steps: int
) -> Trainees:
    """The specialist for each gap goes on from the one before it."""
    network, trainees = general.network, []
    for gap in gaps:
        batches = chain.from_iterable(general.batches.dealt(draw, gap) for draw in draws)
        learner = Learner(network, general.mistakes, weight_decay=0)
        for rate, batch in zip(
            learning_rates(GREATEST_RATE, WARM_UP_STEPS, n_steps), cycle(batches), strict=False
        ):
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


def with_uniform_pit(
    specialists: Specialists, forest: JointForest, prepared: Prepared, problem: Problem
) -> Specialists:
    """Move and sharpen a forest's specialists, to give the PIT a uniform one's mean and width.

    The likelihood hardly notices an error of a few hundredths of a PDF's width, but the PIT does.
    The holdouts are too few to show it, so the whole training set is used.
    """
    rows = np.arange(min(len(problem.y), COUNTED_ROWS))
    y, weights, widths = problem.y[rows], problem.weights[rows], np.diff(problem.bins.edges)

    def calibrated(k: int) -> tuple[Team, float]:
        gap: Array = specialists.gaps[k] >> np.arange(specialists.n_bands) & 1 > 0
        fluxes = prepared.galaxies.fluxes[rows].without(gap)
        P = forest.probabilities(prepared.denoiser.inputs(fluxes))
        offsets = pit_of_bins(P, y) - 0.5
        offset, pit_width, density = np.average(
            [offsets, abs(offsets), P[rows, y] / widths[y]], axis=1, weights=weights
        )
        step = float(offset / density)
        team = tuple(replace(each, z_centre=each.z_centre + step) for each in specialists.teams[k])
        wanted = 0.25 - prepared.settings.optimism(prepared.task.sample.n_galaxies, sum(~gap))
        trust = specialists.trusts[k] * np.exp((wanted - pit_width) / PIT_WIDTH_PER_E_FOLD)
        return team, float(np.clip(trust, *TRUST_RANGE))

    by_gap = thread_map(calibrated, range(len(specialists.gaps)), prepared.task.n_threads)
    teams, trusts = zip(*by_gap, strict=True)
    return replace(specialists, teams=teams, trusts=trusts)
