"""Training the joint method: the networks of the first guess, the trees, then the calibration."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from arborz.adaptation.pool import CopyPool
from arborz.engine.arrays import Array
from arborz.engine.threads import thread_map
from arborz.engine.trees.binning import Binning
from arborz.methods.joint import adapting
from arborz.methods.joint.boosting import Problem, average, booster_row_bytes, tree_levels
from arborz.methods.joint.calibration import Holdouts, with_true_stack
from arborz.methods.joint.classifier import FluxClassifier
from arborz.methods.joint.density_network import DensityNetwork
from arborz.methods.joint.fading_fit import fit_fading, with_true_noisy_stack
from arborz.methods.joint.first_guess import best_mixture_share, first_guess
from arborz.methods.joint.fold_networks import judge_labels, train_networks
from arborz.methods.joint.forest import JointForest
from arborz.methods.joint.label_likelihood import Verdicts
from arborz.methods.joint.network_training import TrainedNetwork
from arborz.methods.joint.prepared import Prepared
from arborz.methods.joint.projections import random_directions
from arborz.methods.joint.settings import JointSettings
from arborz.methods.joint.specialist_calibration import with_uniform_pit
from arborz.methods.joint.specialist_training import in_teams, specialist_jobs
from arborz.methods.joint.training_bounds import fit_bounds
from arborz.methods.joint.tuning import Trial, refit, tune
from arborz.methods.protocols import Guess
from arborz.pdfs.bins import RedshiftBins
from arborz.training.memory import require_memory
from arborz.training.task import Fit, Task

WIDTH_ROWS = 20_000  # whose PDFs decide the number of bins
LEAST_WEIGHT = 1e-4  # of a wrong label: a row of no weight would leave its bin empty
NETWORK_ROW_BYTES = 400  # the fluxes and inputs of six bands, and each fold's copy of them


def row_bytes(settings: JointSettings, n_forests: int, n_threads: int, n_bins: int = 0) -> int:
    """The memory that `fit` needs for each row, with `n_bins` bins or else the usual number."""
    n_boosters = max(settings.n_folds, min(n_forests, n_threads))
    boosters = n_boosters * booster_row_bytes(n_bins or settings.n_bins)
    return NETWORK_ROW_BYTES + settings.n_features + boosters


def fit(task: Task, settings: JointSettings, n_forests: int) -> Fit:
    """Train a network for each fold, tune the trees on the folds, and grow `n_forests` forests."""
    prepared, rng = Prepared.of(task, settings), np.random.default_rng(task.seed)
    folds, pool_maker = prepared.folds, adapting.pool_maker(prepared)
    trained = train_networks(prepared, pool_maker)
    verdicts, pool = judge_labels(prepared, trained, rng), trained[0].batches.pool

    z = np.where(prepared.galaxies.z_errors > 0, verdicts.z, task.z)
    problem = _problem(prepared, z, verdicts, trained[0].network, pool, rng)
    if len(problem.bins) > settings.n_bins:
        needed = len(z) * row_bytes(settings, n_forests, task.n_threads, len(problem.bins))
        require_memory(needed, len(z))
    share, guesses = 0.0, [first_guess([each], 0, prepared, problem) for each in trained]
    trial = tune(problem, folds, guesses, task)
    # Many trees find all that the mixtures would add. And the mixtures have not seen the copies.
    if trial.rounds <= settings.mixture_rounds and pool is None:
        share = best_mixture_share(trained, prepared, problem)
    if share:
        guesses = [first_guess([each], share, prepared, problem) for each in trained]
        trial = tune(problem, folds, guesses, replace(task, progress=lambda fraction: None))

    held_forests, blur = _calibrated(prepared, problem, z, guesses, trial, rng)
    forest = _final_forest(
        prepared, problem, trained, share, trial, held_forests[0], n_forests, rng
    )

    outliers, coverage = fit_bounds(prepared.galaxies.fluxes, prepared.inputs, prepared, rng)
    chosen = {"rounds": trial.rounds, "smoothing": trial.smoothing}
    chosen |= {"power": forest.power, "blur": blur}
    result = Fit(
        FluxClassifier(prepared.denoiser, outliers, forest),
        replace(problem.bins, blur=blur),
        coverage,
        FluxClassifier(prepared.denoiser, outliers, held_forests[0]),
        _rows_to_judge_by(folds[0].holdout, verdicts, rng),
        {"n_forests": n_forests, "mixture_share": share} | chosen,
        settings,
        float(np.mean([each.mistakes.wrong_share for each in trained])),
    )
    if pool_maker is None or pool is None:
        return result
    quick_fit = partial(fit, settings=settings.for_backtest(), n_forests=1)
    result = adapting.adapted(result, prepared, pool_maker, pool, verdicts, quick_fit, rng)
    if result.adaptation is None or not result.adaptation.copies_lost:
        return result
    plain = fit(replace(task, target=None, progress=lambda fraction: None), settings, n_forests)
    return replace(plain, adaptation=result.adaptation)


def _problem(
    prepared: Prepared,
    z: Array,
    verdicts: Verdicts,
    network: DensityNetwork,
    pool: CopyPool | None,
    rng: np.random.Generator,
) -> Problem:
    inputs, settings, n_values = prepared.inputs, prepared.settings, prepared.denoiser.n_values
    # A wide label counts toward the N(z), but has little to teach the trees.
    counts = prepared.task.weights * np.maximum(verdicts.right, LEAST_WEIGHT)
    weights = counts * np.maximum(verdicts.sharpness, LEAST_WEIGHT)
    binned = (z, counts) if pool is None else adapting.with_copied_redshifts(z, counts, pool)
    bins = RedshiftBins.fit(*binned, settings.n_bins, settings.equal_width_share)
    if len(z) <= settings.fine_rows and _width_in_bins(network, inputs, bins) < settings.fine_width:
        bins = RedshiftBins.fit(*binned, settings.fine_bins, settings.equal_width_share)

    # The trees cut on the filtered inputs alone: from the noise they would learn the field.
    directions = random_directions(inputs[:, :n_values], prepared.main, settings.n_features, rng)
    directions = np.pad(directions, ((0, 0), (0, inputs.shape[1] - n_values)))
    binning = Binning.at_quantiles(directions, inputs, settings.n_levels)
    levels = tree_levels(binning, inputs, prepared.task.n_threads)
    return Problem(inputs, binning, levels, bins, bins.index(z), weights, settings)


def _width_in_bins(network: DensityNetwork, inputs: Array, bins: RedshiftBins) -> float:
    shares, means, variances = network.gaussians(inputs[:WIDTH_ROWS])
    widths = np.sqrt(variances) / np.diff(bins.edges)[bins.index(means)]
    return float(np.quantile(widths, 0.5, weights=shares, method="inverted_cdf"))


def _calibrated(
    prepared: Prepared,
    problem: Problem,
    z: Array,
    guesses: list[Guess],
    trial: Trial,
    rng: np.random.Generator,
) -> tuple[list[JointForest], float]:
    """Each fold's forest, with the power and the fading that suit the holdouts; and the blur."""
    rows = [fold.holdout for fold in prepared.folds]
    held, grid = np.concatenate(rows), prepared.task.grid
    holdouts = Holdouts(z[held], problem.weights[held], problem.bins, grid, prepared.settings)
    blur = holdouts.best_blur(trial.P)

    def sharpened(forests: list[JointForest]) -> list[JointForest]:
        def probabilities(power: float) -> Array:
            pairs = zip(forests, rows, strict=True)
            return np.vstack(
                [replace(f, power=power).probabilities(problem.inputs[own]) for f, own in pairs]
            )

        power = holdouts.best_power(probabilities, blur, trial.rounds)
        return [replace(forest, power=power) for forest in forests]

    pairs = zip(guesses, trial.runs, strict=True)
    forests = sharpened([average(problem, guess, [run], 1.0) for guess, run in pairs])
    fading = fit_fading(forests, prepared, problem, rng)
    # Where the training set's own errors vary, some of its galaxies fade too.
    return sharpened([replace(forest, fading=fading) for forest in forests]), blur


def _final_forest(
    prepared: Prepared,
    problem: Problem,
    trained: list[TrainedNetwork],
    mixture_share: float,
    trial: Trial,
    calibrated: JointForest,
    n_forests: int,
    rng: np.random.Generator,
) -> JointForest:
    """The forest of all networks and rows, with the power and fading of the `calibrated` one."""
    task, settings = prepared.task, prepared.settings
    guess_with = partial(first_guess, trained, mixture_share, prepared, problem)
    n_galaxies = task.sample.n_galaxies
    saw_enough = settings.holdout_size(n_galaxies) < settings.refit_share * n_galaxies
    runs = trial.runs[:n_forests] if saw_enough else []
    seeds = rng.integers(2**31, size=n_forests - len(runs)).tolist()

    # One forest keeps only one thread busy, so the specialists are trained meanwhile.
    jobs: list[Callable[[], Any]] = [partial(refit, problem, guess_with(), trial, seeds, task)]
    jobs += specialist_jobs(prepared, trained, rng)
    grown, *trainees = thread_map(lambda job: job(), jobs, task.n_threads)
    specialists = in_teams(trainees, prepared)

    forest = average(problem, guess_with(specialists), runs + grown, calibrated.power)
    forest = with_true_stack(replace(forest, fading=calibrated.fading), problem)
    forest = with_true_noisy_stack(forest, prepared, problem)
    if specialists is None:
        return forest
    specialists = with_uniform_pit(specialists, forest, prepared, problem)
    return replace(forest, first_guess=guess_with(specialists))


def _rows_to_judge_by(holdout: Array, verdicts: Verdicts, rng: np.random.Generator) -> Array:
    """The rows of a holdout whose labels are right, by a draw, and not among the widest."""
    sharpness = verdicts.sharpness[holdout]
    sharp = sharpness >= min(np.quantile(sharpness, 0.8), 0.5)
    return np.asarray(holdout[sharp & (rng.random(len(holdout)) < verdicts.right[holdout])])
