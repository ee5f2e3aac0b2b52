"""The batches that a network learns from, each with fresh noise."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from arborz.adaptation.pool import CopyPool
from arborz.engine.arrays import Array
from arborz.methods.joint.copies import Labelled, at_random_depths
from arborz.methods.joint.settings import JointSettings
from arborz.photometry.denoising import Denoiser

BATCH_ROWS, BATCHES_AT_ONCE = 512, 16
POOL_SHARE_RANGE = (0.1, 0.75)  # of a batch
POOL_SAME_DEPTH_SHARE = 0.85  # the target's depth matters most, but the model serves others too

Draw = list[Labelled]
"""The noisy copies for `BATCHES_AT_ONCE` batches: those of spectra, then any like the target."""


class Batch(NamedTuple):
    """The `inputs`, labels `z` and `z_errors` of a batch. The first `n_real` are of spectra."""

    inputs: Array
    z: Array
    z_errors: Array
    n_real: int


@dataclass(frozen=True)
class Batches:
    """What batches are made of.

    Attributes
    ----------
    copies_of, weights
        A function that copies rows of the training set, and the weights by which they are drawn.
    pool
        Any copies like the target.
    denoiser, settings
        They give each copy its noise and its inputs.
    """

    copies_of: Callable[[Array, np.random.Generator], Labelled]
    weights: Array
    pool: CopyPool | None
    denoiser: Denoiser
    settings: JointSettings

    def endless(self, rng: np.random.Generator) -> Iterator[Batch]:
        """Batches without end."""
        return chain.from_iterable(map(self.dealt, self.draws(rng)))

    def draws(self, rng: np.random.Generator) -> Iterator[Draw]:
        """The copies for those batches."""
        pool, n_real, real_weights = self.pool, BATCH_ROWS, np.cumsum(self.weights)
        if pool is not None:
            n_real -= round(BATCH_ROWS * np.clip(pool.weights.sum(), *POOL_SHARE_RANGE))
            pool_weights = np.cumsum(pool.weights)
            pool_settings = replace(self.settings, same_depth_share=POOL_SAME_DEPTH_SHARE)

        def observed(copies: Labelled, settings: JointSettings) -> Labelled:
            fluxes = at_random_depths(copies.fluxes, self.denoiser, settings, rng)
            return replace(copies, fluxes=fluxes)

        while True:
            copies = self.copies_of(_draw_rows(real_weights, n_real, rng), rng)
            draw = [observed(copies, self.settings)]
            if pool is not None:
                copies = pool.observe(_draw_rows(pool_weights, BATCH_ROWS - n_real, rng), rng)
                draw.append(observed(copies, pool_settings))
            yield draw

    def dealt(self, draw: Draw, gap: Sequence[int] = ()) -> list[Batch]:
        """The batches of one draw, in which no copy has the bands in `gap`."""

        def by_batch(copies: Labelled) -> list[Array]:
            fluxes = copies.fluxes.without(list(gap)) if gap else copies.fluxes
            parts = self.denoiser.inputs(fluxes), copies.z, copies.z_errors
            return [part.reshape(BATCHES_AT_ONCE, -1, *part.shape[1:]) for part in parts]

        parts = [np.hstack(sources) for sources in zip(*map(by_batch, draw), strict=True)]
        n_real = len(draw[0].z) // BATCHES_AT_ONCE
        return [Batch(inputs, z, errors, n_real) for inputs, z, errors in zip(*parts, strict=True)]


def _draw_rows(cumulative_weights: Array, n_each: int, rng: np.random.Generator) -> Array:
    """Rows for several batches. Sorted draws are found far sooner, and are then dealt out."""
    draws = np.sort(rng.random(n_each * BATCHES_AT_ONCE)) * cumulative_weights[-1]
    rows = np.searchsorted(cumulative_weights, draws).reshape(n_each, BATCHES_AT_ONCE)
    return np.asarray(rng.permuted(rows, axis=1).T.ravel())
