"""Weighing each training redshift against its out-of-fold PDF; see `arborz.training.mistakes`."""

from dataclasses import dataclass

import numpy as np

from arborz.engine.arrays import Array
from arborz.evaluation.metrics import pdf_blocks
from arborz.grid import Grid
from arborz.pdfs.summaries import Estimates
from arborz.training import mistakes as lines
from arborz.training.labels import is_on_grid
from arborz.training.mistakes import Mistakes
from arborz.training.sample import TrainingSample

LINE_NAMES = {
    lines.LYMAN_ALPHA: "Ly-alpha",
    lines.OII: "[OII]",
    lines.H_BETA: "H-beta",
    lines.OIII: "[OIII]",
    lines.H_ALPHA: "H-alpha",
}
UNRELATED = "unrelated to the galaxy"
EM_STEPS = 60
LEAST_WIDTH = 0.5  # of a label, in grid steps: it must reach the points on either side


@dataclass(frozen=True)
class Suspicions:
    """What the photometry says of N redshifts. One that lies off the grid is not judged.

    Attributes
    ----------
    chance_wrong : ndarray of shape (N,)
        The probability that the redshift is wrong; NaN if it was not judged.
    likely_redshift : ndarray of shape (N,)
        The true one, if it is wrong: that of the right line, or else the PDF's mode.
    cause : ndarray of str, shape (N,)
        The likeliest mistake.
    """

    chance_wrong: Array
    likely_redshift: Array
    cause: Array


def judge(sample: TrainingSample, estimates: Estimates, grid: Grid) -> Suspicions:
    """Learn the share of each kind of mistake, and so each label's chance of being one.

    Parameters
    ----------
    sample : TrainingSample
        The labels.
    estimates : Estimates
        Out of fold, for every input row.
    grid : Grid
        The redshifts of the PDFs.
    """
    judged = is_on_grid(sample.z, grid)
    mistakes = Mistakes.usual(sample.z[judged])
    true_z = mistakes.true_redshifts(sample.z)
    densities = _densities(sample, estimates.pdf, true_z, grid) / mistakes.ratios[:, None]
    likelihoods = np.vstack([densities, mistakes.unrelated_density(sample.z)])
    for _ in range(EM_STEPS):
        chances = likelihoods * mistakes.shares[:, None]
        chances /= chances.sum(axis=0)
        mistakes.learn(chances[:, judged], rate=1)

    kind = chances[1:].argmax(axis=0)
    alternatives = np.vstack([true_z[1:], estimates.summaries["zmode"][sample.rows]])
    causes = np.array([*map(_cause, mistakes.ratios[1:]), UNRELATED], object)
    return Suspicions(
        np.where(judged, 1 - chances[0], np.nan), np.choose(kind, alternatives), causes[kind]
    )


def _densities(sample: TrainingSample, pdf: Array, true_z: Array, grid: Grid) -> Array:
    """Each PDF at the redshifts `true_z`, of shape (ratios, N), blurred by its label's error."""
    widths = np.hypot(sample.drawn_errors, LEAST_WIDTH * grid.step).astype(np.float32)
    points, densities = grid.points.astype(np.float32), np.empty(true_z.shape, np.float32)
    for block in pdf_blocks(len(sample), len(true_z) * grid.nzbins):
        pulls = (points - true_z[:, block, None].astype(np.float32)) / widths[block, None]
        kernels = np.exp(-0.5 * np.minimum(pulls**2, 60))
        densities[:, block] = np.einsum("rnz,nz->rn", kernels, pdf[sample.rows[block]])
    return np.asarray(densities * (grid.step / np.sqrt(2 * np.pi) / widths), np.float32)


def _cause(ratio: float) -> str:
    """Name the two lines whose wavelengths are in this ratio."""
    pairs = [pair for lines_ in lines.CONFUSED_LINES for pair in (lines_, lines_[::-1])]
    seen, assumed = min(pairs, key=lambda pair: abs(pair[0] / pair[1] - ratio))
    return f"{LINE_NAMES[seen]} taken for {LINE_NAMES[assumed]}"
