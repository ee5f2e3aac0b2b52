"""Networks for galaxies that lack a band, or two neighbouring ones."""

from dataclasses import dataclass

import numpy as np

from arborz.engine.arrays import Array
from arborz.errors import require
from arborz.methods.joint.density_network import N_GAUSSIANS, DensityNetwork, Gaussians

Team = tuple[DensityNetwork, ...]


@dataclass(frozen=True)
class Specialists:
    """Networks that each know only galaxies with one gap, and know them far better than others do.

    Attributes
    ----------
    teams
        For each gap, a network to take the place of each of the first guess's.
    gaps
        Each is a number whose bit b is set if band b is missing.
    trusts
        For each gap, a factor on its networks' weights, which sets the width of the PDFs.
    first_level, n_bands
        The place of the bands' noise levels among the inputs.
    missing_level
        The noise level from which a band is missing.
    shares
        If there are any, a team divides its whole weight anew in these shares.
    """

    teams: tuple[Team, ...]
    gaps: tuple[int, ...]
    trusts: tuple[float, ...]
    first_level: int
    n_bands: int
    missing_level: float = 0.99
    shares: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        require(
            len(self.teams) == len(self.gaps) == len(self.trusts) > 0
            and min(self.first_level, self.n_bands) > 0
            and all(0 < gap < 2**self.n_bands for gap in self.gaps)
            and all(0 <= share <= 1 for share in self.shares)
            and all(0 < trust < 10 for trust in self.trusts),
            "the specialists do not match their gaps",
        )

    def fits(self, general: Team) -> bool:
        """Whether each team can take the place of these networks."""
        sizes = [each.network.n_inputs for each in general]
        return (
            all([each.network.n_inputs for each in team] == sizes for team in self.teams)
            and self.first_level + self.n_bands <= min(sizes)
            and len(self.shares) in (0, len(general))
        )

    def gaps_of(self, inputs: Array) -> Array:
        """Shape (N,): each galaxy's gap."""
        missing = inputs.T[self.first_level :][: self.n_bands].copy() > self.missing_level
        return np.asarray(sum(lacks * (1 << band) for band, lacks in enumerate(missing)))

    def take_over(self, general: Team, inputs: Array, factors: Array) -> list[Gaussians]:
        """The PDFs from each network of a galaxy's team, which is `general` for any other gap.

        The weights in `factors`, of shape (networks, N), are changed to those of the teams.
        """
        gaps = self.gaps_of(inputs)
        if not gaps.any():
            return [network.gaussians(inputs) for network in general]
        places = np.argmax([*(gaps == gap for gap in self.gaps), np.ones(len(gaps), bool)], axis=0)
        if self.shares:
            has_one = places < len(self.teams)
            factors[:, has_one] = np.outer(self.shares, sum(factors[:, has_one]))
        factors *= np.array([*self.trusts, 1], np.float32)[places]

        teams, present = (*self.teams, general), np.flatnonzero(np.bincount(places))
        if len(present) == 1:
            return [network.gaussians(inputs) for network in teams[present[0]]]
        pdfs = np.empty((len(general), 3, N_GAUSSIANS, len(inputs)), np.float32)
        for place in present:
            rows = np.flatnonzero(places == place)
            theirs = inputs.take(rows, axis=0)
            pdfs[..., rows] = [network.gaussians(theirs) for network in teams[place]]
        return [Gaussians(*each) for each in pdfs]
