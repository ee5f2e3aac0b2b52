"""Training the joint method, which picks its own smoothing, size and sharpness on holdouts."""

from dataclasses import dataclass, replace

import numpy as np

from arborz.arrays import Array
from arborz.fitting import Fit, Task
from arborz.joint.boosting import Booster, Problem, Run, average
from arborz.joint.calibration import calibrate
from arborz.joint.projections import random_directions
from arborz.redshift_bins import RedshiftBins
from arborz.threads import thread_map
from arborz.trees.binning import Binning

N_BINS = 192
EQUAL_WIDTH_SHARE = 0.25  # equal counts alone leave a huge last bin
N_LEVELS = 32
FOLDS = 2
HOLDOUT_SHARE, HOLDOUT_ROWS = 0.2, 5000
PILOT_SMOOTHING = 30.0
AIM_ROUNDS, MAX_ROUNDS = 200, 320
STRIDE = 10  # rounds between looks at the holdout


@dataclass(frozen=True)
class Trial:
    """One run for each fold, cut back to the round that suited the holdouts best."""

    runs: list[Run]
    P: Array
    """The holdouts' bin probabilities. They are the first rows of the problem."""

    @property
    def rounds(self) -> int:
        return len(self.runs[0].splits)


def fit(task: Task, n_forests: int) -> Fit:
    rng = np.random.default_rng(task.seed)
    problem = _problem(task, rng)
    n_held = min(int(HOLDOUT_SHARE * len(task.z)), HOLDOUT_ROWS)

    # The best smoothing and number of rounds lie on a ridge, rounds ~ smoothing ** 0.6, along which
    # more rounds are slightly better. A quick pilot finds the ridge.
    smoothing = PILOT_SMOOTHING
    trial = _trial(problem, smoothing, n_held, task, (0.0, 0.25))
    if trial.rounds < 0.75 * AIM_ROUNDS:
        smoothing *= min((AIM_ROUNDS / trial.rounds) ** (1 / 0.6), 100)
        trial = _trial(problem, smoothing, n_held, task, (0.25, 0.65))
    held = slice(len(trial.P))
    power, blur = calibrate(trial.P, task.z[held], task.weights[held], problem.bins, task.grid)

    done = []

    def refit(seed: int) -> Run:
        booster = Booster(problem, smoothing, slice(0), seed)
        for _ in range(trial.rounds // STRIDE):
            booster.boost(STRIDE)
            done.append(STRIDE)
            task.progress(0.65 + 0.35 * sum(done) / (n_forests * trial.rounds))
        return Run(booster.splits, booster.leaves)

    runs = thread_map(refit, rng.integers(2**31, size=n_forests).tolist(), task.n_threads)
    settings = {
        "n_forests": n_forests,
        "rounds": trial.rounds,
        "smoothing": smoothing,
        "power": power,
        "blur": blur,
    }
    return Fit(
        average(problem, runs, power),
        replace(problem.bins, blur=blur),
        average(problem, trial.runs[:1], power),
        slice(n_held),
        settings,
    )


def _problem(task: Task, rng: np.random.Generator) -> Problem:
    binning = Binning.at_quantiles(random_directions(task.inputs, rng), task.inputs, N_LEVELS)
    bins = RedshiftBins.fit(task.z, task.weights, N_BINS, EQUAL_WIDTH_SHARE)
    levels = binning.grouped_levels(task.inputs)
    return Problem(task.inputs, binning, levels, bins, bins.index(task.z), task.weights)


def _trial(
    problem: Problem, smoothing: float, n_held: int, task: Task, span: tuple[float, float]
) -> Trial:
    """Boost against each holdout until their log loss has stopped falling."""
    boosters = [
        Booster(problem, smoothing, slice(fold * n_held, (fold + 1) * n_held), task.seed + 1 + fold)
        for fold in range(FOLDS)
    ]
    held = np.arange(FOLDS * n_held)
    least, best_rounds, best_P = np.inf, 0, np.empty(0)
    for rounds in range(STRIDE, MAX_ROUNDS + 1, STRIDE):
        thread_map(lambda booster: booster.boost(STRIDE), boosters, task.n_threads)
        task.progress(float(np.interp(rounds, [0, MAX_ROUNDS], span)))
        P = np.vstack([booster.P[booster.holdout] for booster in boosters])
        loss = -np.average(np.log(P[held, problem.y[held]]), weights=problem.weights[held])
        if loss < least:
            least, best_rounds, best_P = loss, rounds, P
        if rounds >= 1.1 * best_rounds + 2 * STRIDE:
            break
    return Trial([Run(b.splits[:best_rounds], b.leaves[:best_rounds]) for b in boosters], best_P)
