"""The ways in which a training redshift can be wrong, and the share of each.

A label is right, or one emission line was taken for another, which multiplies 1 + z by the ratio of
their wavelengths, or it has nothing to do with the galaxy. Other ratios are found in the labels.
With p the PDF of the true redshift, a label z has the likelihood

    sum over ratios r of share(r) p((1 + z) / r - 1) / r  +  share(unrelated) u(z).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from arborz.engine.arrays import Array

LYMAN_ALPHA, OII, H_BETA, OIII, H_ALPHA = 1216, 3727, 4861, 5007, 6563  # Angstroms
# Lyman alpha taken for [O II] looks like a real Lyman-break galaxy, so it is not in this list.
CONFUSED_LINES = ((OII, OIII), (OII, H_ALPHA), (OIII, H_ALPHA), (OII, H_BETA))

FIRST_LINE_SHARE, FIRST_UNRELATED_SHARE = 0.004, 0.02
LEAST_SHARE = 1e-5  # from which a share can still recover
RARE_SHARE = 5e-4
UNRELATED_BINS = 20
# Fewer unrelated labels than this share may be real outliers, and do not show the shape of u(z).
SHAPING_SHARE, FLAT_SHARE_RANGE = 0.01, (0.1, 0.95)
# An unlisted mistake shifts this share of the labels alike, in ln(1 + z).
COMMON_SHARE, LEAST_SHIFT, SHIFT_WIDTH = 0.005, 0.1, 0.025
# A Lyman break looks like a 4000 Angstrom break at a third of the 1 + z. Such labels are right.
MOST_SHIFT = float(np.log(2.5))
LYMAN_REDSHIFT = 2.0  # from which the Lyman forest reaches the u band


@dataclass
class Mistakes:
    """The shares of each kind of label, as they are learnt beside a network.

    Attributes
    ----------
    ratios : ndarray
        The factors on 1 + z. The first is 1, for a right label.
    shares : ndarray
        One for each ratio, and last that of unrelated labels.
    edges, densities : ndarray
        The labels' own distribution, as a histogram. It is the u(z) of spectra that were matched
        to the wrong galaxy.
    flat_share : float
        The share of u(z) that is flat instead, for noise that was taken for a line.
    """

    ratios: Array
    shares: Array
    edges: Array
    densities: Array
    flat_share: float = 0.5

    def __post_init__(self) -> None:
        self.ratios = self.ratios.astype(np.float32)
        self.shares = (self.shares / self.shares.sum()).astype(np.float32)

    @classmethod
    def usual(cls, z: Array) -> Self:
        """A few of each usual mistake that could turn one of these redshifts into another."""
        ratios = np.array([[a / b, b / a] for a, b in CONFUSED_LINES]).ravel()
        ratios = ratios[abs(np.log(ratios)) < np.ptp(np.log1p(z.clip(0)))]
        shares = np.r_[1, np.full(len(ratios), FIRST_LINE_SHARE), FIRST_UNRELATED_SHARE]
        densities, edges = np.histogram(z, UNRELATED_BINS, density=True)
        return cls(np.r_[1, ratios], shares, edges, densities)

    def with_common_shifts(self, z: Array, z_phot: Array) -> Self:
        """The same, and any other ratio that stands out between labels and rough redshifts."""
        shifts = np.log1p(z.clip(0)) - np.log1p(z_phot.clip(0))
        found = _common_shifts(shifts, np.log(self.ratios))
        shares = np.insert(self.shares, -1, np.full(len(found), FIRST_LINE_SHARE))
        return replace(self, ratios=np.r_[self.ratios, np.exp(found)], shares=shares)

    @property
    def wrong_share(self) -> float:
        """The share of labels that are wrong in any way."""
        return float(1 - self.shares[0])

    def true_redshifts(self, z: Array) -> Array:
        """Shape (ratios, N): the true redshift behind each label, for each of `ratios`."""
        return np.asarray((1 + z) / self.ratios[:, None] - 1)

    def unrelated_density(self, z: Array) -> Array:
        """u(z), for each label."""
        cells = ((z - self.edges[0]) / (self.edges[1] - self.edges[0])).astype(np.intp)
        by_cell = (1 - self.flat_share) * self.densities + self.flat_share / np.ptp(self.edges)
        return np.asarray(by_cell.take(cells, mode="clip"), np.float32)

    def learn(self, chances: Array, rate: float) -> None:
        """A step of online expectation-maximisation, from (kinds, N) chances of a batch."""
        self.shares += rate * (chances.mean(axis=1) - self.shares)
        np.maximum(self.shares, LEAST_SHARE, out=self.shares)

    def learn_shape(self, chances: Array, z: Array, rate: float) -> None:
        """The same for `flat_share`, from labels `z`, if there are enough unrelated ones."""
        if self.shares[-1] > SHAPING_SHARE:
            is_flat = self.flat_share / np.ptp(self.edges) / self.unrelated_density(z)
            step = np.mean(chances[-1] * (is_flat - self.flat_share)) / self.shares[-1]
            self.flat_share = float(np.clip(self.flat_share + rate * step, *FLAT_SHARE_RANGE))

    def without_rare_lines(self) -> Self:
        """The same, less the line mistakes that hardly occur. Each one slows training."""
        kept = np.r_[True, self.shares[1:-1] > RARE_SHARE, True]
        return replace(self, ratios=self.ratios[kept[:-1]], shares=self.shares[kept])


def second_solution(z: Array, z_phot: Array) -> float | None:
    """The typical redshift of any Lyman-break galaxies that rough redshifts take for near ones.

    Galaxies with unrelated labels have all colours, but these look much alike.
    """
    far = (z > LYMAN_REDSHIFT) & (z - z_phot > 1)
    if far.sum() < max(COMMON_SHARE * len(z), 10):
        return None
    theirs, usual = (np.ptp(np.quantile(each, [0.25, 0.75])) for each in (z_phot[far], z_phot))
    is_no_line = np.median(np.log1p(z[far]) - np.log1p(z_phot[far].clip(0))) > MOST_SHIFT
    return float(np.median(z[far])) if is_no_line and theirs < usual / 2 else None


def _common_shifts(shifts: Array, known: Array) -> list[float]:
    """The narrow peaks among shifts in ln(1 + z) that are far from zero, and not yet known."""
    far, found = np.sort(shifts[abs(shifts) > LEAST_SHIFT]), list[float]()
    near, wide = (
        np.searchsorted(far, far + reach) - np.searchsorted(far, far - reach)
        for reach in (SHIFT_WIDTH, 3 * SHIFT_WIDTH)
    )
    is_peak = (near > max(COMMON_SHARE * len(shifts), 10)) & (near > 0.6 * wide)
    for place in np.flatnonzero(is_peak)[np.argsort(-near[is_peak], kind="stable")]:
        centre = float(np.median(far[abs(far - far[place]) < 2 * SHIFT_WIDTH]))
        is_new = abs(np.subtract(found, centre)).min(initial=1) > 3 * SHIFT_WIDTH
        if is_new and LEAST_SHIFT + 2 * SHIFT_WIDTH < abs(centre) < MOST_SHIFT:
            found.append(centre)
    return [shift for shift in found if abs(known - shift).min() > SHIFT_WIDTH / 2]
