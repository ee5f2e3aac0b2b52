"""A round field's cone through endless copies of a periodic box, taken a shell at a time."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from arborz.engine.arrays import Array

CELLS_PER_SIDE = 16  # only the cells of the box that touch a cone are visited
_GOLDEN_ANGLE = 180 * (3 - 5**0.5)


class CellIndex:
    """The points of a box, grouped by cell.

    Parameters
    ----------
    positions : ndarray, shape (N, 3)
        The points.
    size : float
        The side of the box.
    """

    def __init__(self, positions: Array, size: float) -> None:
        self._size = size
        cells = _cell_numbers((positions.astype(float) * CELLS_PER_SIDE / size).astype(int))
        self._rows = np.argsort(cells, kind="stable")
        self._counts = np.bincount(cells, minlength=CELLS_PER_SIDE**3)
        self._starts = np.cumsum(self._counts) - self._counts

    def thinned(self, cells: Array, share: float, rng: np.random.Generator) -> tuple[Array, Array]:
        """Keep each point of the cells by chance, and return its row and its copy's corner."""
        numbers = _cell_numbers(cells)
        counts = self._counts[numbers]
        cell = np.repeat(np.arange(len(cells)), counts)
        kept = np.flatnonzero(rng.random(len(cell)) < share)
        cell = cell[kept]
        return self._locate(cells, cell, kept - (np.cumsum(counts) - counts)[cell])

    def sampled(self, cells: Array, mean: float, rng: np.random.Generator) -> tuple[Array, Array]:
        """As `thinned`, but take each point a Poisson number of times."""
        counts = self._counts[_cell_numbers(cells)]
        cell = np.repeat(np.arange(len(cells)), rng.poisson(mean * counts))
        return self._locate(cells, cell, rng.integers(counts[cell]))

    def _locate(self, cells: Array, cell: Array, place: Array) -> tuple[Array, Array]:
        rows = self._rows[self._starts[_cell_numbers(cells)][cell] + place]
        return rows, (cells // CELLS_PER_SIDE * self._size)[cell]


def _cell_numbers(cells: Array) -> Array:
    return np.asarray(np.ravel_multi_index(tuple(cells.T), (CELLS_PER_SIDE,) * 3, mode="wrap"))


@dataclass(frozen=True)
class Cone:
    """One field's view of the box.

    Attributes
    ----------
    observer : ndarray, shape (3,)
        Where the cone begins, in Mpc/h.
    axes : ndarray, shape (3, 3)
        Its rows point along the cone, to the east and to the north.
    radius : float
        The field's radius, in radians.
    cell_size : float
        The side of a cell of the box.
    """

    observer: Array
    axes: Array
    radius: float
    cell_size: float

    @classmethod
    def at_random(cls, area: float, size: float, rng: np.random.Generator) -> Cone:
        """Look at so many square degrees, from a random place and in a random direction."""
        radius = 2 * np.arcsin(np.radians(np.sqrt(area / (4 * np.pi))))
        axes = Rotation.from_quat(rng.standard_normal(4)).as_matrix()
        return cls(rng.uniform(0, size, 3), axes, float(radius), size / CELLS_PER_SIDE)

    @property
    def reach(self) -> float:
        """How far from its cell's centre a galaxy may be."""
        return self.cell_size

    def cells(self, near: float, far: float) -> Array:
        """Return the cells, (N, 3), that touch the cone and are centred between two distances."""
        middle = self.observer + self.axes[0] * (near + far) / 2
        extent = (far - near) / 2 + far * self.radius + 2 * self.reach
        ranges = (
            np.arange((x - extent) // self.cell_size, (x + extent) // self.cell_size + 1, dtype=int)
            for x in middle
        )
        cells = np.stack(np.meshgrid(*ranges, indexing="ij"), axis=-1).reshape(-1, 3)
        along, east, north = self.seen((cells + 0.5) * self.cell_size).T
        across = np.hypot(east, north)
        distance = np.hypot(along, across)
        outside = across * np.cos(self.radius) - along * np.sin(self.radius)
        return np.asarray(cells[(near <= distance) & (distance < far) & (outside < self.reach)])

    def seen(self, positions: Array) -> Array:
        """Return positions from the observer, along the cone's axes."""
        return np.asarray((positions - self.observer) @ self.axes.T)


def sky_coordinates(seen: Array, field: int, n_fields: int) -> tuple[Array, Array]:
    """Return ra and dec, in degrees, with the fields spread evenly over the sky."""
    ra, dec = 180 + field * _GOLDEN_ANGLE, np.degrees(np.arcsin((2 * field + 1) / n_fields - 1))
    x, y, z = Rotation.from_euler("yz", [-dec, ra], degrees=True).as_matrix() @ seen.T
    return np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))
