"""The trained trees of the joint method, and their bin probabilities."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from arborz.engine.arrays import Array, check_array
from arborz.engine.lanes import aligned_zeros
from arborz.engine.trees.binning import Binning
from arborz.engine.trees.bit_routing import find_leaves
from arborz.engine.trees.leaf_table import BIN_MULTIPLE, LeafTable
from arborz.engine.trees.predictor import Trees
from arborz.errors import require
from arborz.methods.joint.fading import Fading
from arborz.methods.joint.softmax import softmax
from arborz.methods.protocols import Guess


@dataclass(frozen=True)
class JointForest:
    """A first guess, and the trees that correct it.

    A galaxy's probabilities are the softmax of its scores: the log of the N(z), plus `power` times
    the sum of the first guess and of `unit` times its leaves. For a noisy galaxy, `fading` changes
    the power on each of the two, and shifts the scores.
    """

    first_guess: Guess
    binning: Binning
    trees: Trees
    leaves: Array
    """Shape (leaves, bins), int8. The number of bins is a multiple of `BIN_MULTIPLE`."""
    baseline: Array
    """Shape (bins,): the log of the N(z)."""
    unit: float
    power: float
    fading: Fading | None = None
    gap_weights: tuple[float, ...] = ()
    """Where only copies cover, those that take the place of `power`: for each network of the first
    guess, then for the trees."""

    def __post_init__(self) -> None:
        check_array("baseline", self.baseline, np.float32, None)
        check_array("leaves", self.leaves, np.int8, self.trees.n_leaves, self.n_bins)
        require(
            self.n_bins % BIN_MULTIPLE == 0
            and self.n_bins == self.first_guess.n_bins
            and self.first_guess.n_inputs == self.n_inputs
            and (self.fading is None or len(self.fading.noisy_shift) == self.n_bins)
            and 0 < self.unit < 1
            and 0 < self.power < 10
            and all(0 < weight < 10 * len(self.gap_weights) for weight in self.gap_weights),
            "the parts of the forest do not fit together",
        )
        self.trees.check_features(self.binning.n_features)

    @property
    def n_inputs(self) -> int:
        """The number of inputs for each galaxy."""
        return int(self.binning.directions.shape[1])

    @property
    def n_bins(self) -> int:
        """The number of redshift bins."""
        return len(self.baseline)

    def probabilities(self, inputs: Array, shortages: Array | None = None) -> Array:
        """Inputs (N, inputs) to bin probabilities (N, bins), float32.

        A galaxy's weights go over to `gap_weights` as its shortage of spectra goes from 0 to 1.
        """
        guess_power = tree_power = np.full(len(inputs), self.power)
        shift, amounts = None, np.zeros(len(inputs))
        if self.fading is not None:
            clearness = self.fading.clearness(inputs)
            shift, amounts = self.fading.noisy_shift, 1 - clearness
            guess_power, tree_power = self.fading.weights(clearness, self.power)
        if shortages is not None:
            factors = 1 + np.outer(np.divide(self.gap_weights, self.power) - 1, shortages)
            guess_power, tree_power = guess_power * factors[:-1], tree_power * factors[-1]
            amounts = amounts * (1 - shortages)
        P = self.first_guess.scores(inputs, self.unit * (tree_power / guess_power))
        self._add_leaves(inputs, P)
        softmax(P, self.baseline, self.unit * tree_power, shift, amounts)
        return P

    def tree_scores(self, inputs: Array) -> Array:
        """Shape (N, bins): what the trees alone add to the log probabilities, before any power."""
        sums = aligned_zeros((len(inputs), self.n_bins))
        self._add_leaves(inputs, sums)
        return sums * np.float32(self.unit)

    def _add_leaves(self, inputs: Array, sums: Array) -> None:
        self._leaf_table.add_to(sums, find_leaves(self.binning, self.trees, inputs))

    @cached_property
    def _leaf_table(self) -> LeafTable:
        return LeafTable.of(self.trees, self.leaves)
