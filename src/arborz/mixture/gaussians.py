"""A Gaussian mixture, and how likely a point is under each of its components."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from arborz.arrays import Array, check_array
from arborz.compiled import inlined
from arborz.errors import require
from arborz.lanes import (
    LANES,
    aligned,
    exp,
    greatest,
    larger,
    load,
    multiply_add,
    round_up,
    spread,
    store,
    total,
)


class Packed(NamedTuple):
    """A mixture as the kernels read it: float32, with the components on the last axis.

    They are padded to a multiple of 16 with components of no weight.
    """

    means: Array
    """Shape (dimensions, components)."""
    whitening: Array
    """Shape (dimensions, dimensions, components): the inverse of each covariance's Cholesky root.
    Row d turns the offsets in dimensions 0 to d into the standard score of d given the others."""
    log_shares: Array
    """Shape (dimensions, components): row d includes the normalisation of dimensions 0 to d."""


@dataclass(frozen=True)
class Mixture:
    shares: Array
    """Shape (components,)."""
    means: Array
    """Shape (components, dimensions)."""
    covariances: Array
    """Shape (components, dimensions, dimensions)."""

    def __post_init__(self) -> None:
        check_array("means", self.means, np.float64, None, None)
        n_components, n_dims = self.means.shape
        check_array("shares", self.shares, np.float64, n_components)
        check_array("covariances", self.covariances, np.float64, n_components, n_dims, n_dims)
        require(n_components and (self.shares > 0).all(), "a mixture has no weight")
        np.linalg.cholesky(self.covariances)  # raises unless they are positive definite

    @classmethod
    def pool(cls, mixtures: Sequence[Self]) -> Self:
        """The mean of several mixtures' densities."""
        return cls(
            np.concatenate([mixture.shares for mixture in mixtures]) / len(mixtures),
            np.concatenate([mixture.means for mixture in mixtures]),
            np.concatenate([mixture.covariances for mixture in mixtures]),
        )

    @property
    def n_dims(self) -> int:
        return int(self.means.shape[1])

    def transformed(self, matrix: Array) -> Self:
        """The distribution of `point @ matrix`."""
        return type(self)(self.shares, self.means @ matrix, matrix.T @ self.covariances @ matrix)

    def packed(self) -> Packed:
        return pack(self.shares, self.means, self.covariances)


def pack(shares: Array, means: Array, covariances: Array) -> Packed:
    roots = np.linalg.cholesky(covariances)
    log_widths = np.log(roots.diagonal(axis1=1, axis2=2)).cumsum(axis=1)

    def by_lane(array: Array, padding: float) -> Array:
        padded = np.full((*array.shape[1:], round_up(len(array))), padding, float)
        padded[..., : len(array)] = np.moveaxis(array, 0, -1)
        return aligned(padded)

    return Packed(
        by_lane(means, 0),
        by_lane(np.linalg.inv(roots), 0),
        by_lane(np.log(shares)[:, None] - log_widths, -1e30),
    )


@inlined
def standard_score(points: Array, row: int, mixture: Packed, first: int, d: int, stop: int) -> Any:
    """Row d of the whitening times the point's offsets in dimensions below `stop`.

    For the 16 components from `first`. points: (N, dimensions), float32.
    """
    n_dims, n_components = mixture.means.shape
    score = spread(0.0)
    for e in range(stop):
        offset = spread(points[np.uintp(row), e]) - load(mixture.means, e * n_components + first)
        weight = load(mixture.whitening, (d * n_dims + e) * n_components + first)
        score = multiply_add(offset, weight, score)
    return score


@inlined
def memberships(points: Array, row: int, mixture: Packed, n_seen: int, shares: Array) -> float:
    """Fill `shares` with the probability of each component, given the first `n_seen` dimensions.

    Returns the log density of those dimensions, up to a constant.
    """
    n_components, top, sums = len(shares), spread(-1e30), spread(0.0)
    for first in range(0, n_components, LANES):
        term = load(mixture.log_shares, (n_seen - 1) * n_components + first)
        for d in range(n_seen):
            score = standard_score(points, row, mixture, first, d, d + 1)
            term = multiply_add(score * spread(-0.5), score, term)
        store(shares, first, term)
        top = larger(top, term)
    highest = greatest(top)
    for first in range(0, n_components, LANES):
        store(shares, first, exp(load(shares, first) - spread(highest)))
        sums = sums + load(shares, first)
    whole = total(sums)
    for first in range(0, n_components, LANES):
        store(shares, first, load(shares, first) / spread(whole))
    return float(highest + math.log(whole))
