"""How unusual a galaxy's colours are, beyond what its noise explains."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from arborz.engine.arrays import Array, check_array
from arborz.engine.mixture.fitting import fit_mixture
from arborz.engine.mixture.gaussians import Mixture, Packed
from arborz.engine.mixture.missing import FIT_ROWS, component_count
from arborz.photometry.coverage import COLOUR_TAIL, outlier_scores
from arborz.photometry.denoising import Denoiser

FIT_STEPS, NOISE_SLICES, RATIO_WEIGHT = 20, 8, 0.5


@dataclass(frozen=True)
class ColourOutliers:
    """Minus the log density of the colours at a given magnitude, less an allowance for noise.

    Attributes
    ----------
    mixture
        Over the filtered reference value and colours of the training set.
    noise_levels, allowances
        At each mean noise level, how much noise raises the score that few galaxies exceed.
    ratio_weight
        The mean log error ratio, times this, counts toward that level. Where the training set's
        errors scatter, a slight loss of depth shows in that ratio alone.
    """

    mixture: Mixture
    noise_levels: Array
    allowances: Array
    ratio_weight: float = 0.0

    def __post_init__(self) -> None:
        check_array("noise_levels", self.noise_levels, np.float64, None)
        check_array("allowances", self.allowances, np.float64, max(len(self.noise_levels), 1))

    @classmethod
    def fit(
        cls, inputs: Array, noisy_inputs: Array, denoiser: Denoiser, rng: np.random.Generator
    ) -> Self:
        """Learn from the inputs of shuffled training galaxies, and of their noisy copies."""
        points = inputs[:FIT_ROWS, : denoiser.n_bands]
        mixture = fit_mixture(points, np.ones(len(points)), component_count(points), FIT_STEPS, rng)
        plain = cls(mixture, np.zeros(1), np.zeros(1), RATIO_WEIGHT * denoiser.noise.scatters)
        usual = np.quantile(plain.scores(inputs[:FIT_ROWS], denoiser), 1 - COLOUR_TAIL)
        scores, levels = plain.scores(noisy_inputs, denoiser), plain._level(noisy_inputs, denoiser)
        own_level = float(np.median(plain._level(inputs[:FIT_ROWS], denoiser)))
        noisier = np.flatnonzero(levels > own_level)
        knots = [(own_level, 0.0)] + [
            (levels[rows].mean(), max(np.quantile(scores[rows], 1 - COLOUR_TAIL) - usual, 0))
            for rows in np.array_split(noisier[levels[noisier].argsort()], NOISE_SLICES)
            if len(rows)
        ]
        noise_levels, allowances = np.array(knots, float).T.copy()
        return cls(mixture, noise_levels, allowances, plain.ratio_weight)

    def scores(self, inputs: Array, denoiser: Denoiser) -> Array:
        """Shape (N,), for inputs from `denoiser`."""
        allowances = np.interp(self._level(inputs, denoiser), self.noise_levels, self.allowances)
        return np.asarray(outlier_scores(inputs, self._packed) - allowances)

    @cached_property
    def _packed(self) -> Packed:
        return self.mixture.packed()

    def _level(self, inputs: Array, denoiser: Denoiser) -> Array:
        level: Any = sum(denoiser.noise_levels(inputs).T[: denoiser.n_bands])
        if self.ratio_weight:
            level += self.ratio_weight * sum(inputs.T[-denoiser.n_bands :])
        return np.asarray(level / denoiser.n_bands)
