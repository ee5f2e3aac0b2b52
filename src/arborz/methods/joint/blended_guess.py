"""A first guess from networks and Gaussian mixtures together.

Where few galaxies pin down a smooth relation, the two err differently, and their geometric mean is
better than either. The mixtures know nothing of noise, so their share falls as it rises. It
also falls beyond the training set's magnitudes, where their straight lines go far astray.
"""

from dataclasses import dataclass

import numpy as np

from arborz.engine.arrays import Array
from arborz.errors import require
from arborz.methods.joint.fading import noisiness
from arborz.methods.joint.mixture_guess import MixtureGuess
from arborz.methods.joint.network_guess import NetworkGuess


@dataclass(frozen=True)
class BlendedGuess:
    """A `Guess` in which the mixtures have the weight `share` / (1 + sum of k s^2).

    Attributes
    ----------
    networks, mixtures
        The two guesses. The networks have the rest of the weight.
    share
        The mixtures' weight at the training depth.
    levels
        The places among the inputs of the first noise level and of the first error ratio. Both
        kinds count as s.
    sensitivities
        The k of each kind.
    reference_bounds, reference_sensitivity
        The range of the first input in the training set. How far it lies outside counts as an s
        too, with this k.
    """

    networks: NetworkGuess
    mixtures: MixtureGuess
    share: float
    levels: tuple[int, ...]
    sensitivities: tuple[float, ...] = (20.0, 3.0)
    reference_bounds: tuple[float, ...] = ()
    reference_sensitivity: float = 100.0

    def __post_init__(self) -> None:
        require(
            (self.n_inputs, self.n_bins) == (self.mixtures.n_inputs, self.mixtures.n_bins)
            and 0 < self.share < 1
            and len(self.levels) == len(self.sensitivities) == 2
            and 0 <= self.levels[0] <= self.levels[1] <= self.n_inputs
            and len(self.reference_bounds) in (0, 2)
            and min(*self.sensitivities, self.reference_sensitivity) >= 0,
            "the two first guesses do not fit together",
        )

    @property
    def n_inputs(self) -> int:
        """The number of inputs for each galaxy."""
        return self.networks.n_inputs

    @property
    def n_bins(self) -> int:
        """The number of redshift bins."""
        return self.networks.n_bins

    def scores(self, inputs: Array, unit: float | Array = 1.0) -> Array:
        """Shape (N, bins), in `unit`s: the log of a bin's probability over its share of N(z)."""
        counts = np.diff([*self.levels, self.n_inputs])
        terms = noisiness(inputs, self.levels[0], np.repeat(self.sensitivities, counts))
        if self.reference_bounds:
            faintest, brightest = self.reference_bounds
            beyond = inputs[:, 0] - inputs[:, 0].clip(faintest, brightest)
            terms += self.reference_sensitivity * np.square(beyond, dtype=float)
        shares = self.share / (1 + terms)
        scores = self.networks.scores(inputs, unit / (1 - shares))
        scores += self.mixtures.scores(inputs, unit / shares)
        return scores
