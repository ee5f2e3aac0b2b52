"""Training the classic method: measure the resolution, boost each bin's forest, and calibrate."""

from dataclasses import asdict, replace

import numpy as np

from arborz.arrays import Array
from arborz.classic.adaboost import VotingTrees, boost
from arborz.classic.calibration import calibrate
from arborz.classic.forest import ClassicForests
from arborz.classic.samples import Samples
from arborz.classic_options import ClassicOptions
from arborz.fitting import Fit, Task
from arborz.inputs import with_colours
from arborz.photometry import Photometry
from arborz.redshift_bins import RedshiftBins
from arborz.threads import thread_map
from arborz.trees.binning import Binning

N_LEVELS = 32
HOLDOUT_SHARE, HOLDOUT_ROWS = 0.15, 20_000
LEAST_BIN_ROWS = 8
PILOT_BINS, PILOT_TREES, PILOT_ROWS = 16, 20, 6000


def fit(task: Task, options: ClassicOptions, photometry: Photometry) -> Fit:
    binning = Binning.at_quantiles(_directions(photometry, options), task.inputs, N_LEVELS)
    options = replace(
        options,
        n_bins=min(options.n_bins, max(len(task.z) // LEAST_BIN_ROWS, 2)),
        sigma=options.sigma or _resolution(task, options, binning),
    )
    forests, bins, holdout = _train(task, options, binning)
    settings = {name: float(value) for name, value in asdict(options).items()}
    return Fit(forests, bins, forests, holdout, settings)


def _directions(photometry: Photometry, options: ClassicOptions) -> Array:
    """The features as mixes of the inputs, which hold the reference magnitude and colours."""
    identity = np.eye(len(photometry.columns))
    return identity if options.use_colours else np.linalg.inv(with_colours(identity, photometry).T)


def _resolution(task: Task, options: ClassicOptions, binning: Binning) -> float:
    """The scatter, on their holdout, of small forests trained with no gap."""
    some = slice(PILOT_ROWS)
    task = replace(
        task,
        inputs=task.inputs[some],
        z=task.z[some],
        weights=task.weights[some],
        progress=lambda fraction: None,
    )
    n_bins = min(PILOT_BINS, len(task.z) // LEAST_BIN_ROWS)
    pilot = ClassicOptions(n_bins=n_bins, n_trees=PILOT_TREES, gap_sigmas=0)
    forests, bins, held = _train(task, pilot, binning)
    P = forests.probabilities(task.inputs[held])
    residuals = P @ (bins.edges[1:] + bins.edges[:-1]) / (2 * P.sum(axis=1)) - task.z[held]
    low, high = np.quantile(
        residuals, [0.16, 0.84], weights=task.weights[held], method="inverted_cdf"
    )
    return float(high - low) / 2


def _train(
    task: Task, options: ClassicOptions, binning: Binning
) -> tuple[ClassicForests, RedshiftBins, slice]:
    """Calibrated forests, their bins, and the rows that calibrated them and trained no tree."""
    n_held = min(int(HOLDOUT_SHARE * len(task.z)), HOLDOUT_ROWS)
    held, taught = slice(n_held), slice(n_held, None)
    bins = RedshiftBins.fit(task.z, task.weights, options.n_bins, equal_width_share=0)
    gap = options.gap_sigmas * options.sigma
    samples = Samples(task.z[taught], bins, gap)
    levels, weights = binning.grouped_levels(task.inputs[taught]), task.weights[taught]
    done: list[int] = []

    def boost_bin(b: int) -> VotingTrees:
        rng = np.random.default_rng([task.seed, b])
        rows, is_signal = samples.draw(b, options.background_ratio, rng)
        forest = boost(levels[:, rows], binning.n_levels, is_signal, weights[rows], options)
        done.append(b)
        task.progress(len(done) / (len(bins) + 1))
        return forest

    forests = ClassicForests.join(binning, thread_map(boost_bin, range(len(bins)), task.n_threads))

    holdout, classes = Samples(task.z[held], bins, gap), np.zeros((2, len(bins), n_held))
    for b in range(len(bins)):
        for of_class, rows in zip(classes, (holdout.signal(b), holdout.background(b)), strict=True):
            of_class[b, rows] = task.weights[rows]
    slopes, intercepts = calibrate(forests.scores(task.inputs[held]), *classes, bins.shares)
    return replace(forests, slopes=slopes, intercepts=intercepts), bins, held
