"""The oblique directions along which the joint method cuts.

Redshift changes along the galaxy locus, which runs askew to every single colour.
"""

import numpy as np

from arborz.arrays import Array
from arborz.inputs import spread_of

N_FEATURES = 256


def random_directions(inputs: Array, rng: np.random.Generator) -> Array:
    """Shape (N_FEATURES, inputs): each input alone, and random mixes of two or three, shuffled."""
    n_inputs, spread = inputs.shape[1], spread_of(inputs)
    n_mixes = N_FEATURES - n_inputs
    chosen = rng.random((n_mixes, n_inputs)).argsort(axis=1) < rng.integers(2, 4, (n_mixes, 1))
    mixes = rng.normal(size=chosen.shape) * chosen

    # Half of the mixes are of whitened inputs, which resolve the thin directions of the locus.
    tame = inputs.clip(*np.quantile(inputs, [0.005, 0.995], axis=0)) / spread
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(tame.T)))
    mixes[::2] = mixes[::2] @ (axes / np.sqrt(np.maximum(variances, 1e-6))) @ axes.T
    return rng.permutation(np.vstack([np.eye(n_inputs), mixes]) / spread)
