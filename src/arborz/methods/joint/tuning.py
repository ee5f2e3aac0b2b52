"""Choosing the trees' smoothing and number on holdouts, and growing them afresh on all rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arborz.engine.arrays import Array
from arborz.engine.threads import thread_map
from arborz.methods.joint.boosting import Booster, Problem, Run
from arborz.methods.protocols import Guess
from arborz.training.folds import Fold
from arborz.training.task import Task

# A pilot's loss is nearly flat, so one that stops very early does so partly by chance. Taken at its
# word, it would have the leaves smoothed until they held no walls or voids.
ROUNDS_OFFSET = 35


@dataclass(frozen=True)
class Trial:
    """One run for each fold, cut back to the round that suited the holdouts best.

    Attributes
    ----------
    smoothing : float
        The smoothing that was tried.
    runs : list of Run
        The trees of each fold.
    P : ndarray of shape (held rows, bins)
        The bin probabilities of the holdouts, one after another.
    """

    smoothing: float
    runs: list[Run]
    P: Array

    @property
    def rounds(self) -> int:
        """The number of trees in each run."""
        return len(self.runs[0].splits)


def tune(problem: Problem, folds: list[Fold], guesses: Sequence[Guess], task: Task) -> Trial:
    """Find the smoothing and the number of rounds, starting each fold from its own guess."""
    settings = problem.settings
    trial = _trial(problem, folds, guesses, settings.pilot_smoothing, task, (0.5, 0.65))
    if trial.rounds >= settings.aim_share * settings.aim_rounds:
        return trial
    ratio = (settings.aim_rounds + ROUNDS_OFFSET) / (trial.rounds + ROUNDS_OFFSET)
    factor = ratio ** (1 / settings.rounds_exponent)
    return _trial(problem, folds, guesses, trial.smoothing * factor, task, (0.65, 0.85))


def _trial(
    problem: Problem,
    folds: list[Fold],
    guesses: Sequence[Guess],
    smoothing: float,
    task: Task,
    span: tuple[float, float],
) -> Trial:
    """Boost against each holdout until their log loss has stopped falling."""
    settings, stride = problem.settings, problem.settings.rounds_per_check

    def start(k: int) -> Booster:
        seed = task.seed + 1 + int(folds[k].holdout[0])
        n_threads = -(-task.n_threads // len(folds))
        return Booster(problem, guesses[k], smoothing, folds[k], seed, n_threads)

    boosters = thread_map(start, range(len(folds)), task.n_threads)
    held = np.concatenate([fold.holdout for fold in folds])
    # The more the leaves are smoothed, the more slowly they gain.
    patience = stride * (2 if smoothing == settings.pilot_smoothing else 4)
    least, best_rounds, best_P = np.inf, 0, np.empty(0)
    for rounds in range(stride, settings.max_rounds + 1, stride):
        thread_map(lambda booster: booster.boost(stride), boosters, task.n_threads)
        task.progress(float(np.interp(rounds, [0, settings.max_rounds], span)))
        P = np.vstack([booster.held_probabilities for booster in boosters])
        at_label = P[np.arange(len(held)), problem.y[held]]
        loss = -np.average(np.log(at_label), weights=problem.weights[held])
        if loss < least - settings.least_gain:
            least, best_rounds, best_P = loss, rounds, P
        if rounds >= best_rounds + patience:
            break
    runs = [Run(b.splits[:best_rounds], b.leaves[:best_rounds]) for b in boosters]
    return Trial(smoothing, runs, best_P)


def refit(
    problem: Problem, first_guess: Guess, trial: Trial, seeds: list[int], task: Task
) -> list[Run]:
    """One run for each seed, on all rows, with the settings of the trial."""
    stride = problem.settings.rounds_per_check
    everything = Fold(holdout=np.arange(0), training=np.arange(len(task.z)))

    def run(seed: int) -> Run:
        n_threads = -(-task.n_threads // len(seeds))
        booster = Booster(problem, first_guess, trial.smoothing, everything, seed, n_threads)
        for rounds in range(0, trial.rounds, stride):
            booster.boost(stride)
            if seed == seeds[-1]:
                task.progress(0.85 + 0.13 * rounds / trial.rounds)
        return Run(booster.splits, booster.leaves)

    return thread_map(run, seeds, task.n_threads)
