"""ADDGALS: galaxies brighter than 0.4 L*, placed in a snapshot by the density around them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.spatial import KDTree
from scipy.special import expit, ndtr, ndtri

from arborz.engine.arrays import Array
from arborz.mock import universe
from arborz.mock.nbody import wrapped
from arborz.mock.snapshot import Snapshot

FITTED_MODEL = Path(__file__).with_name("addgals.json")

FAINTEST_CLUSTERED = universe.M_STAR - 2.5 * float(np.log10(0.4))

# Half the centrals of this mass are brighter than -22 (Zheng et al. 2007, table 1).
CENTRAL_PIVOT_MASS, CENTRAL_PIVOT_LUMINOSITY = 10**14.22, -22.0
CENTRAL_SLOPE = 0.3  # of log L against log M (Hansen et al. 2009)
CENTRAL_SCATTER = 0.17  # in log L, as in the pyaddgals code

NEIGHBOUR = 5
NEIGHBOUR_WINDOW = 1000.0  # km/s, either way
_SLABS_PER_WINDOW = 4
_RANK_BIN = 0.25  # magnitudes


@dataclass(frozen=True)
class AddgalsModel:
    """P(R | L), for the radius R that holds the smoothing mass, and how colour follows density.

    Each pair is a value at L*, and its slope against L / L*.

    Attributes
    ----------
    field_logit : pair of float
        The log of the odds that R comes from the Gaussian, and not from the lognormal.
    cluster_mean, cluster_log_width : pair of float
        The lognormal: the mean of ln R, with R in Mpc/h, and the log of its standard deviation.
    field_mean, field_log_width : pair of float
        The Gaussian: the mean of R, and the log of its standard deviation.
    colour_correlation : float
        That of the normal scores of redness and of crowding, at a fixed luminosity.
    """

    field_logit: tuple[float, float]
    cluster_mean: tuple[float, float]
    cluster_log_width: tuple[float, float]
    field_mean: tuple[float, float]
    field_log_width: tuple[float, float]
    colour_correlation: float

    @classmethod
    def load(cls) -> AddgalsModel:
        """Read the parameters that `tools/fit_addgals.py` fitted."""
        return cls(**json.loads(FITTED_MODEL.read_text()))

    def draw_radii(self, luminosity: Array, rng: np.random.Generator) -> Array:
        """Draw a radius for each luminosity."""

        def at_luminosity(pair: tuple[float, float]) -> Array:
            return np.asarray(pair[0] + pair[1] * (universe.over_l_star(luminosity) - 1))

        in_field = rng.random(len(luminosity)) < expit(at_luminosity(self.field_logit))
        deviate = rng.standard_normal(len(luminosity))
        log_cluster, field = (
            at_luminosity(mean) + np.exp(at_luminosity(log_width)) * deviate
            for mean, log_width in (
                (self.cluster_mean, self.cluster_log_width),
                (self.field_mean, self.field_log_width),
            )
        )
        return np.where(in_field, field, np.exp(log_cluster))

    def draw_redness(self, crowding: Array, rng: np.random.Generator) -> Array:
        """Draw quantiles of colour that follow those of crowding, and are as uniform."""
        scatter = np.sqrt(1 - self.colour_correlation**2) * rng.standard_normal(len(crowding))
        return np.asarray(ndtr(self.colour_correlation * ndtri(crowding) + scatter))


class BoxGalaxies(NamedTuple):
    """Galaxies in a periodic box.

    Attributes
    ----------
    positions, velocities : ndarray, shape (N, 3)
        In Mpc/h and km/s.
    luminosity : ndarray, shape (N,)
        Absolute magnitudes, as `universe` defines them.
    central : ndarray of bool, shape (N,)
        Which lie at the centre of a halo.
    """

    positions: Array
    velocities: Array
    luminosity: Array
    central: Array


def cumulative_density(brightest: float, faintest: float) -> tuple[Array, Array]:
    """Return luminosities over a range, and the galaxies per cubic Mpc/h up to each."""
    luminosity = np.linspace(brightest, faintest, 1000)
    density = cumulative_trapezoid(universe.number_density(luminosity), luminosity, initial=0)
    return luminosity, density


def populate(
    snapshot: Snapshot, size: float, model: AddgalsModel, rng: np.random.Generator
) -> BoxGalaxies:
    """Share out the luminosity function: first to the halos' centres, then to particles."""
    grid, density = cumulative_density(universe.BRIGHTEST, FAINTEST_CLUSTERED)
    listed = np.interp(np.arange(0.5, density[-1] * size**3), density * size**3, grid)

    log_luminosity = CENTRAL_SLOPE * np.log10(snapshot.halo_masses / CENTRAL_PIVOT_MASS)
    log_luminosity += CENTRAL_SCATTER * rng.standard_normal(len(log_luminosity))
    centrals = claim_nearest(listed, CENTRAL_PIVOT_LUMINOSITY - 2.5 * log_luminosity)
    others = np.delete(listed, centrals)
    hosts = claim_nearest(snapshot.radii, model.draw_radii(others, rng))
    return BoxGalaxies(
        np.concatenate([snapshot.halo_positions, snapshot.positions[hosts]]),
        np.concatenate([snapshot.halo_velocities, snapshot.velocities[hosts]]),
        np.concatenate([listed[centrals], others]),
        np.arange(len(listed)) < len(centrals),
    )


def claim_nearest(ascending: Array, wanted: Array) -> Array:
    """Give each wanted value an entry of its own: the first at or above it that is still free.

    The least value chooses first. If the entries run out, the last choices all move down.
    """
    order, turn = np.argsort(wanted, kind="stable"), np.arange(len(wanted))
    skipped = np.maximum.accumulate(np.searchsorted(ascending, wanted[order]) - turn)
    claimed = np.empty_like(order)
    claimed[order] = turn + np.minimum(skipped, len(ascending) - len(wanted))
    return claimed


def redshift_space(galaxies: BoxGalaxies, z: float, size: float) -> Array:
    """Return the positions that redshifts would give, looking along the last axis."""
    shifts = galaxies.velocities * [0, 0, _distance_per_velocity(z)]
    return wrapped(galaxies.positions + shifts, size)


def neighbour_distances(positions: Array, window: float, size: float) -> Array:
    """Return the projected distance to the fifth neighbour within `window` along the last axis.

    The galaxies of a thin slab share one window. Too few neighbours give infinity.
    """
    n_slabs = int(np.ceil(size * _SLABS_PER_WINDOW / window))
    slabs = (positions[:, 2] * n_slabs / size).astype(int)
    distances = np.empty(len(positions))
    for slab in np.unique(slabs):
        offsets = np.abs(positions[:, 2] - (slab + 0.5) * size / n_slabs)
        near = (offsets < window) | (offsets > size - window)
        tree = KDTree(positions[near, :2], boxsize=size, balanced_tree=False, compact_nodes=False)
        members = slabs == slab
        distances[members] = tree.query(positions[members, :2], [NEIGHBOUR + 1])[0][:, 0]
    return distances


def crowding_ranks(galaxies: BoxGalaxies, z: float, size: float) -> Array:
    """Rank galaxies among those as luminous, from near 0 if isolated to near 1 if crowded."""
    window = NEIGHBOUR_WINDOW * _distance_per_velocity(z)
    distances = neighbour_distances(redshift_space(galaxies, z, size), window, size)
    bins = (galaxies.luminosity - FAINTEST_CLUSTERED) // _RANK_BIN
    ranks = np.empty(len(bins))
    for each in np.unique(bins):
        members = np.flatnonzero(bins == each)
        isolated_first = members[np.argsort(-distances[members], kind="stable")]
        ranks[isolated_first] = (np.arange(len(members)) + 0.5) / len(members)
    return ranks


def _distance_per_velocity(z: float) -> float:
    return float((1 + z) / universe.cosmology().H(z).value)
