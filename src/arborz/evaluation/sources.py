"""What a comparison asks of a set of PDFs, and the simplest such set: an array in memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from arborz.engine.arrays import Array
from arborz.errors import require
from arborz.evaluation import metrics

# Grids that differ by less than float32's rounding are the same grid.
GRID_TOLERANCE = 1e-6


class Block(NamedTuple):
    """The PDFs of some galaxies.

    Attributes
    ----------
    pdf : ndarray, shape (galaxies, grid points)
        The densities, of any area.
    p_peak : ndarray of shape (galaxies,), or None
        The estimator's own P_peak, if it gives one.
    """

    pdf: Array
    p_peak: Array | None


class PdfSource(Protocol):
    """One estimator's PDFs, in memory or in a file."""

    @property
    def n_rows(self) -> int:
        """The number of PDFs."""

    @property
    def points(self) -> Array | None:
        """The redshifts at which the PDFs are tabulated, if they are."""

    @property
    def bin_edges(self) -> Array | None:
        """The edges of the PDFs' bins, if they are histograms."""

    def blocks(self, points: Array, rows: Array) -> Iterator[Block]:
        """Yield the PDFs of `rows`, which ascend, at the redshifts `points`."""

    def flags(self, rows: Array) -> Array | None:
        """Return ArborZ's flags for `rows`, which ascend, or None if the PDFs have none."""


@dataclass(frozen=True)
class TabulatedPdfs:
    """PDFs in an array, as a `PdfSource`.

    Attributes
    ----------
    pdf : ndarray, shape (galaxies, grid points)
        The densities.
    points : ndarray, shape (grid points,)
        Their redshifts, in ascending order.
    p_peak : ndarray of shape (galaxies,), optional
        What the quality cut goes by. Without it, the cut is on each PDF's highest grid cell.
    flag_column : ndarray of shape (galaxies,), optional
        ArborZ's flags, by which its training galaxies are left out and its scores broken down.
    """

    pdf: Array
    points: Array
    p_peak: Array | None = None
    flag_column: Array | None = None
    bin_edges = None

    def __post_init__(self) -> None:
        require(
            self.pdf.shape[1:] == self.points.shape,
            f"PDFs of shape {self.pdf.shape} are not on {len(self.points)} grid points",
        )
        for name, column in ("p_peak", self.p_peak), ("flag_column", self.flag_column):
            require(
                column is None or column.shape == (self.n_rows,),
                f"{name} needs one value for each of {self.n_rows:,} PDFs",
            )

    @property
    def n_rows(self) -> int:
        """The number of PDFs."""
        return len(self.pdf)

    def blocks(self, points: Array, rows: Array) -> Iterator[Block]:
        """Yield the PDFs of `rows`, which ascend, at the redshifts `points`."""
        for block in metrics.pdf_blocks(len(rows), len(points)):
            p_peak = None if self.p_peak is None else self.p_peak[rows[block]]
            yield Block(interpolate(self.points, self.pdf[rows[block]], points), p_peak)

    def flags(self, rows: Array) -> Array | None:
        """Return the flags of `rows`, or None if there are none."""
        return None if self.flag_column is None else self.flag_column[rows]


def interpolate(tabulated_at: Array, pdf: Array, points: Array) -> Array:
    """Return tabulated PDFs at other `points`: linear between their own, and zero beyond them."""
    if len(points) == len(tabulated_at) and np.abs(points - tabulated_at).max() < GRID_TOLERANCE:
        return pdf
    cell, across = metrics.locate(tabulated_at, points)
    outside = np.abs(points - np.clip(points, tabulated_at[0], tabulated_at[-1])) > GRID_TOLERANCE
    return np.where(outside, 0.0, pdf[:, cell] * (1 - across) + pdf[:, cell + 1] * across)
