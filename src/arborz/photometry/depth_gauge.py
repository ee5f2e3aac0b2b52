"""Telling a shallower survey's noise from the scatter of the training set's own errors.

One band's error cannot tell them apart. But the training set's errors go together from band to band
in their own way, and noise that is really there also takes a galaxy's colours off the locus.
"""

from dataclasses import dataclass

import numpy as np

from arborz.engine.arrays import Array
from arborz.engine.network.layers import Network
from arborz.errors import require


@dataclass(frozen=True)
class DepthGauge:
    """Gives the share of each flux's variance that a training galaxy would not have had.

    Attributes
    ----------
    network
        From `Denoiser.gauge_inputs` to the logit of each band's expected share.
    least_share
        This much is taken off, so that a galaxy that is plainly at the training depth has no share.
        More would hide a slight loss: a twentieth of a magnitude is a share of 0.09.
    """

    network: Network
    least_share: float = 0.01

    def __post_init__(self) -> None:
        require(0 <= self.least_share < 1, "the depth gauge is malformed")

    def fits(self, n_inputs: int, n_bands: int) -> bool:
        """Whether it reads this many inputs, and has an output for each band."""
        return self.network.n_inputs == n_inputs and self.network.n_outputs >= n_bands

    def shares(self, inputs: Array, n_bands: int) -> Array:
        """Shape (bands, N), from 0 to 1, for inputs of shape (N, inputs)."""
        expected = logistic(np.ascontiguousarray(self.network.outputs(inputs).T[:n_bands]))
        return np.asarray(np.maximum(expected - self.least_share, 0) / (1 - self.least_share))


def logistic(logits: Array) -> Array:
    """The shares that these logits stand for. Importing scipy's would slow every small job."""
    return np.asarray(1 / (1 + np.exp(-logits.clip(-30, 30))))
