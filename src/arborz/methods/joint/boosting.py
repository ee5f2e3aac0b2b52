"""Boosting one sequence of trees, round by round."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arborz.engine.arrays import Array
from arborz.engine.lanes import LANES, aligned_empty, aligned_zeros
from arborz.engine.threads import Map, row_blocks, thread_pool
from arborz.engine.trees.binning import GROUP, Binning
from arborz.engine.trees.grower import Growth, grow
from arborz.engine.trees.predictor import Trees, route
from arborz.engine.trees.splitting import HESSIANS, OUTPUTS
from arborz.engine.trees.subtrees import grow_by_subtrees
from arborz.limits import MAX_TREE_ROWS
from arborz.methods.joint.forest import JointForest
from arborz.methods.joint.rounds import COARSE, advance, compact, expanded, leaf_sums, solve_leaves
from arborz.methods.joint.settings import JointSettings
from arborz.methods.joint.softmax import softmax
from arborz.methods.protocols import Guess
from arborz.pdfs.bins import RedshiftBins
from arborz.training.folds import Fold

# A thread takes this many rows at a time. Their sums are added in order, whatever the threads.
BLOCK_ROWS = 32_768


@dataclass(frozen=True)
class Problem:
    """The training set as the boosters see it. They share it and do not change it.

    Attributes
    ----------
    inputs : ndarray of shape (N, inputs)
        With no gaps.
    binning : Binning
        The features, and the cuts that a tree may make on each.
    levels : ndarray of shape (groups, rows, GROUP)
        From `tree_levels`. The trees learn only from the rows that are here.
    bins : RedshiftBins
        The classes.
    y, weights : ndarray of shape (N,)
        Each row's bin and weight.
    settings : JointSettings
        How the trees are grown.
    """

    inputs: Array
    binning: Binning
    levels: Array
    bins: RedshiftBins
    y: Array
    weights: Array
    settings: JointSettings

    @property
    def baseline(self) -> Array:
        """The log of the training N(z) in each bin."""
        return np.asarray(np.log(self.bins.shares), np.float32)


def tree_levels(binning: Binning, inputs: Array, n_threads: int) -> Array:
    """The levels of the shuffled rows that the trees learn from: the first `MAX_TREE_ROWS`."""
    return binning.grouped_levels(inputs[:MAX_TREE_ROWS], n_threads)


def booster_row_bytes(n_bins: int) -> int:
    """The memory that a `Booster` keeps for each row: its probabilities, gradients and indices."""
    return 2 * n_bins + 4 * (LANES + 8)


class Booster:
    """Adds trees to a first guess, by Newton steps on the log loss of a softmax over the bins.

    Parameters
    ----------
    problem : Problem
        The training set.
    first_guess : Guess
        The scores that boosting starts from.
    smoothing : float
        The penalty on differences between a leaf's values in neighbouring bins.
    fold : Fold
        The rows to learn from, and those that are only predicted.
    seed : int
        Of the features and the basis that each round tries.
    n_threads : int
        They share each round of a large training set, and do not change the trees.

    Attributes
    ----------
    splits, leaves : list of ndarray
        Those of each tree so far.
    """

    def __init__(
        self,
        problem: Problem,
        first_guess: Guess,
        smoothing: float,
        fold: Fold,
        seed: int,
        n_threads: int = 1,
    ) -> None:
        self.problem, self.holdout, settings = problem, fold.holdout, problem.settings
        self.splits: list[Array] = []
        self.leaves: list[Array] = []
        training = fold.training[fold.training < problem.levels.shape[1]]
        n_rows = max(problem.levels.shape[1], fold.holdout.max(initial=0) + 1)
        n_bins, self._blocks = len(problem.bins), row_blocks(n_rows, BLOCK_ROWS)
        self._n_threads = min(n_threads, len(self._blocks))

        self._rng = np.random.default_rng(seed)
        self._growth = Growth(
            max_leaves=int(settings.max_leaves),
            max_depth=int(settings.max_depth),
            min_weight=float(settings.min_leaf_weight),
            penalty=float(settings.split_penalty),
            search_rows=int(settings.search_rows),
        )
        self._weights = np.zeros(n_rows, np.float32)
        self._weights[training] = problem.weights[training]
        self._rows = np.flatnonzero(self._weights).astype(np.uint32)
        self._holdout_levels = problem.binning.levels(problem.inputs[fold.holdout])
        self._leaf_of_held = np.zeros(len(fold.holdout), np.uint8)
        # Smooth in redshift, not in bin number: close bins are tied more tightly.
        gaps = np.diff(problem.bins.centres)
        self._stiffness = np.pad(smoothing * np.median(gaps) / gaps, 1)
        self._leaf_of_row = np.zeros(n_rows, np.uint8)
        self._statistics = aligned_zeros((n_rows, LANES))
        self._histograms = aligned_zeros((1, 1, GROUP, problem.binning.n_levels, LANES))
        self._sums = aligned_zeros((len(self._blocks), 2, settings.max_leaves, n_bins))
        self._factors = aligned_zeros((settings.max_leaves, n_bins))
        self._P = aligned_empty((n_rows, n_bins), np.uint16)

        def start(rows: slice) -> None:
            P = first_guess.scores(problem.inputs[rows])
            softmax(P, problem.baseline)
            compact(P, self._P[rows])

        with thread_pool(self._n_threads) as map_tasks:
            map_tasks(start, self._blocks)
            self._apply(np.zeros((1, n_bins), np.float32), map_tasks)

    @property
    def held_probabilities(self) -> Array:
        """Shape (held rows, bins): the holdout's bin probabilities so far."""
        return expanded(self._P[self.holdout])

    def boost(self, n_rounds: int) -> None:
        """Add `n_rounds` trees."""
        settings = self.problem.settings
        with thread_pool(self._n_threads) as map_tasks:
            for _ in range(n_rounds):
                splits = self._grow(map_tasks)
                expected, observed = self._leaf_sums(len(splits) + 1, map_tasks)
                steps = solve_leaves(expected, observed, float(settings.ridge), self._stiffness)
                # Rounded now, so that later trees correct the rounding.
                units = np.rint(steps * np.float32(127 / settings.largest_step)).clip(-127, 127)
                self.splits.append(splits)
                self.leaves.append(units.astype(np.int8))
                self._apply(units, map_tasks)

    def _grow(self, map_tasks: Map) -> Array:
        """The splits of a new tree. Each row's leaf is noted."""
        levels, growth, leaf_of_row = self.problem.levels, self._growth, self._leaf_of_row
        shape = growth.max_leaves, self.problem.settings.feature_groups
        candidates = self._rng.integers(len(levels), size=shape)
        arguments = levels, self._statistics, self._rows, candidates, growth, self._histograms
        if len(self._blocks) > 1 and growth.max_leaves >= 2**growth.max_depth:
            splits = grow_by_subtrees(*arguments, leaf_of_row, map_tasks)
        else:
            splits = grow(*arguments, leaf_of_row)
        route(self._holdout_levels, splits, self._leaf_of_held)
        leaf_of_row[self.holdout] = self._leaf_of_held
        return splits

    def _leaf_sums(self, n_leaves: int, map_tasks: Map) -> Array:
        """Shape (2, leaves, bins): each leaf's expected and observed weight in each bin."""
        by_row = self._P, self.problem.y, self._weights, self._leaf_of_row

        def of_block(k: int) -> Array:
            sums = self._sums[k, :, :n_leaves]
            sums[:] = 0
            leaf_sums(*(array[self._blocks[k]] for array in by_row), *sums)
            return sums

        whole, *others = map_tasks(of_block, range(len(self._blocks)))
        for sums in others:
            whole += sums
        return np.asarray(whole)

    def _apply(self, units: Array, map_tasks: Map) -> None:
        np.exp(units * np.float32(self.problem.settings.leaf_unit), out=self._factors[: len(units)])
        basis = self._random_basis()

        def to_block(rows: slice) -> None:
            P, leaves, statistics = self._P[rows], self._leaf_of_row[rows], self._statistics[rows]
            y, weights = self.problem.y[rows], self._weights[rows]
            advance(P, leaves, self._factors, y, weights, basis, statistics)

        map_tasks(to_block, self._blocks)

    def _random_basis(self) -> Array:
        """Cosines of the bin number, which stand in for all the bins when splits are chosen."""
        n_coarse = len(self.problem.bins) // COARSE
        slowest, fastest = self.problem.settings.basis_cycles
        jitter, phase = self._rng.random((2, OUTPUTS))
        cycles = slowest * (fastest / slowest) ** ((np.arange(OUTPUTS) + jitter) / OUTPUTS)
        cosines = np.cos(2 * np.pi * (np.outer(np.arange(n_coarse) / n_coarse, cycles) + phase))
        basis = aligned_zeros((n_coarse, LANES))
        basis[:, :OUTPUTS], basis[:, HESSIANS : HESSIANS + OUTPUTS] = cosines, cosines**2
        return basis


@dataclass(frozen=True)
class Run:
    """The trees that one booster grew: the `splits` and the `leaves` of each."""

    splits: list[Array]
    leaves: list[Array]


def average(problem: Problem, first_guess: Guess, runs: Sequence[Run], power: float) -> JointForest:
    """One forest on `first_guess` whose score is `power` times the mean score of the `runs`."""
    return JointForest(
        first_guess,
        problem.binning,
        Trees.join([splits for run in runs for splits in run.splits]),
        np.concatenate([leaves for run in runs for leaves in run.leaves]),
        problem.baseline,
        problem.settings.leaf_unit / len(runs),
        power,
    )
