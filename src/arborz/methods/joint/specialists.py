"""Networks for galaxies that lack a band, or two neighbouring ones."""

from dataclasses import dataclass

import numpy as np

from arborz.engine.arrays import Array
from arborz.errors import require
from arborz.methods.joint.density_network import N_GAUSSIANS, DensityNetwork, Gaussians


@dataclass(frozen=True)
class Specialists:
    """Networks that each know only galaxies with one gap, and know them far better than others do.

    Attributes
    ----------
    networks, gaps
        Each network, and its gap: a number whose bit b is set if band b is missing.
    first_level, n_bands
        The place of the bands' noise levels among the inputs.
    missing_level
        The noise level from which a band is missing.
    share
        The specialist's share of all the networks' weight.
    trust
        That weight is multiplied by this, which sets the width of the PDFs.
    """

    networks: tuple[DensityNetwork, ...]
    gaps: tuple[int, ...]
    first_level: int
    n_bands: int
    missing_level: float = 0.99
    share: float = 0.94
    trust: float = 0.96

    def __post_init__(self) -> None:
        require(
            len(self.networks) == len(self.gaps) > 0
            and min(self.first_level, self.n_bands) > 0
            and self.first_level + self.n_bands <= self.networks[0].network.n_inputs
            and all(0 < gap < 2**self.n_bands for gap in self.gaps)
            and 0 <= self.share <= 1
            and 0 < self.trust < 10,
            "the specialists do not match their gaps",
        )

    def gaps_of(self, inputs: Array) -> Array:
        """Shape (N,): each galaxy's gap."""
        missing = inputs.T[self.first_level :][: self.n_bands].copy() > self.missing_level
        return np.asarray(sum(lacks * (1 << band) for band, lacks in enumerate(missing)))

    def take_over(self, general: DensityNetwork, inputs: Array, factors: Array) -> Gaussians:
        """Each galaxy's PDF from its specialist, or else from `general`.

        `factors`, of shape (networks, N), is changed so that a specialist has its `share`.
        """
        gaps = self.gaps_of(inputs)
        if not gaps.any():
            return general.gaussians(inputs)
        places = np.argmax(gaps[:, None] == self.gaps, axis=1)
        has_one = np.isin(gaps, self.gaps)
        pdfs = np.empty((3, N_GAUSSIANS, len(inputs)), np.float32)
        pdfs[:, :, ~has_one] = general.gaussians(inputs[~has_one])
        for place in np.unique(places[has_one]):
            rows = np.flatnonzero(has_one & (places == place))
            pdfs[:, :, rows] = self.networks[place].gaussians(inputs[rows])
        shares = np.r_[np.full(len(factors) - 1, (1 - self.share) / (len(factors) - 1)), self.share]
        factors[:, has_one] = self.trust * shares[:, None] * sum(factors[:, has_one])
        return Gaussians(*pdfs)
