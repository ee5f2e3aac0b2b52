"""The magnitudes and colours that the joint method has learnt, beyond which it flags."""

from dataclasses import replace

import numpy as np

from arborz.engine.arrays import Array
from arborz.methods.joint.copies import at_random_depths
from arborz.methods.joint.prepared import Prepared
from arborz.photometry.colour_outliers import ColourOutliers
from arborz.photometry.coverage import Coverage
from arborz.photometry.noise import Fluxes

COPIES = 20_000  # that show how far noise makes colours look unusual
GAP_SHARE = 0.4


def fit_bounds(
    fluxes: Fluxes, inputs: Array, prepared: Prepared, rng: np.random.Generator
) -> tuple[ColourOutliers, Coverage]:
    """The score of unusual colours, and the bounds, for shuffled galaxies and their inputs."""
    denoiser, some = prepared.denoiser, fluxes[np.arange(COPIES) % len(fluxes)]
    # Noise is no unusual colour even beyond the depths that the networks know.
    reach = 2 * prepared.settings.depth_range
    settings = replace(
        prepared.settings, depth_range=reach, same_depth_share=0, gap_share=GAP_SHARE
    )
    noisy = denoiser.inputs(at_random_depths(some, denoiser, settings, rng))
    outliers = ColourOutliers.fit(inputs, noisy, denoiser, rng)
    reference, scores = denoiser.reference_magnitudes(inputs), outliers.scores(inputs, denoiser)
    return outliers, Coverage.fit(reference, scores, denoiser.faintest_magnitude)
