"""Calibrating the specialists: the centre and the width of each gap's PDFs."""

from dataclasses import replace

import numpy as np

from arborz.engine.arrays import Array
from arborz.engine.threads import thread_map
from arborz.methods.joint.boosting import Problem
from arborz.methods.joint.calibration import pit_of_bins
from arborz.methods.joint.forest import JointForest
from arborz.methods.joint.prepared import Prepared
from arborz.methods.joint.specialists import Specialists, Team

GAP_ROWS = 20_000
PIT_WIDTH_PER_E_FOLD = 1 / (4 * np.pi)  # of the power on a Gaussian PDF
TRUST_RANGE = (0.8, 1.25)


def with_uniform_pit(
    specialists: Specialists, forest: JointForest, prepared: Prepared, problem: Problem
) -> Specialists:
    """Move and sharpen a forest's specialists, to give the PIT a uniform one's mean and width.

    The likelihood hardly notices an error of a few hundredths of a PDF's width, but the PIT does.
    The holdouts are too few to show it, so the whole training set is used.
    """
    rows = np.arange(min(len(problem.y), GAP_ROWS))
    y, weights, widths = problem.y[rows], problem.weights[rows], np.diff(problem.bins.edges)

    def calibrated(k: int) -> tuple[Team, float]:
        gap: Array = specialists.gaps[k] >> np.arange(specialists.n_bands) & 1 > 0
        fluxes = prepared.galaxies.fluxes[rows].without(gap)
        P = forest.probabilities(prepared.denoiser.inputs(fluxes))
        offsets = pit_of_bins(P, y) - 0.5
        offset, pit_width, density = np.average(
            [offsets, abs(offsets), P[rows, y] / widths[y]], axis=1, weights=weights
        )
        step = float(offset / density)
        team = tuple(replace(each, z_centre=each.z_centre + step) for each in specialists.teams[k])
        wanted = 0.25 - prepared.settings.optimism(prepared.task.sample.n_galaxies, sum(~gap))
        trust = specialists.trusts[k] * np.exp((wanted - pit_width) / PIT_WIDTH_PER_E_FOLD)
        return team, float(np.clip(trust, *TRUST_RANGE))

    by_gap = thread_map(calibrated, range(len(specialists.gaps)), prepared.task.n_threads)
    teams, trusts = zip(*by_gap, strict=True)
    return replace(specialists, teams=teams, trusts=trusts)
