"""Training weights that make the training set resemble an unlabelled target sample."""

import logging

import numpy as np
from sklearn.neighbors import NearestNeighbors

from arborz.arrays import Array
from arborz.census import Census
from arborz.errors import require
from arborz.inputs import Scaling, spread_of, with_colours
from arborz.limits import MIN_TRAINING_ROWS
from arborz.mixture.gaussians import Mixture
from arborz.mixture.missing import draw_missing
from arborz.photometry import Photometry

log = logging.getLogger("arborz")

TARGET_ROWS = 100_000
NEIGHBOURS = 10


def match_target(
    inputs: Array,
    weights: Array,
    target: Array,
    photometry: Photometry,
    scaling: Scaling,
    mixture: Mixture,
    seed: int,
) -> tuple[Array, float]:
    """Return new weights, and the share of the target that the training set cannot cover.

    inputs: the training set's. target: raw columns. Each target galaxy shares one unit of weight
    among its nearest training galaxies in magnitude and colour.
    """
    n_bands = len(photometry.bands)
    target = target[np.random.default_rng(seed).permutation(len(target))[:TARGET_ROWS]]
    census = Census(photometry)
    census.add(target, np.zeros(len(target), int))
    census.check("the target sample")
    values = scaling.values(target, photometry)
    values = values[~np.isnan(values[:, :n_bands]).all(axis=1)]
    require(
        len(values) >= MIN_TRAINING_ROWS,
        f"the target sample has {len(values)} usable galaxies, and needs {MIN_TRAINING_ROWS}",
    )
    ours = inputs[:, :n_bands]
    theirs = with_colours(draw_missing(mixture, values, 1)[:, 0], photometry)[:, :n_bands]
    scale = spread_of(theirs)
    index = NearestNeighbors(n_neighbors=NEIGHBOURS).fit(ours / scale)
    distances, neighbours = index.kneighbors(theirs / scale)
    covered = distances[:, 0] <= np.quantile(index.kneighbors()[0][:, 0], 0.99)
    votes = np.bincount(neighbours[covered].ravel(), minlength=len(ours)) + 1.0
    uncovered = float(1 - covered.mean())
    log.warning(f"the training set cannot cover {uncovered:.1%} of the target sample")
    return weights * votes, uncovered
