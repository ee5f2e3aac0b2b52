"""Figures of merit for redshift PDFs and point estimates.

PDFs are (galaxies, grid points) arrays, read as straight lines between the points.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from arborz.engine.arrays import Array
from arborz.engine.threads import row_blocks
from arborz.errors import ArborZError

# One galaxy in a gap of its PDF must not decide the mean log density.
DENSITY_FLOOR = 1e-3
PIT_TAIL = 1e-4
OUTLIER_RESIDUAL = 0.15
MIDDLE_68 = (0.16, 0.84)
# Rows to score at a time: the temporaries then stay in the cache.
BLOCK_VALUES = 200_000


class TruthTerms(NamedTuple):
    """How well each galaxy's PDF foresaw its true redshift.

    Attributes
    ----------
    density : ndarray, shape (galaxies,)
        The PDF at the true redshift.
    pit : ndarray, shape (galaxies,)
        The probability integral transform: the probability below the true redshift.
    cde : ndarray, shape (galaxies,)
        The CDE loss: the integral of the PDF's square, minus twice `density`.
    """

    density: Array
    pit: Array
    cde: Array


def pdf_blocks(n_rows: int, n_points: int, factor: int = 1) -> list[slice]:
    """Return the rows in blocks that hold up to `factor` times `BLOCK_VALUES` densities."""
    return row_blocks(n_rows, factor * max(1, BLOCK_VALUES // n_points)) if n_rows else []


def trapezoid_weights(points: Array) -> Array:
    """Return the weights with which `pdf @ weights` is the integral over the grid."""
    half_steps = np.diff(points) / 2
    return np.pad(half_steps, (0, 1)) + np.pad(half_steps, (1, 0))


def normalise(pdf: ArrayLike, points: Array) -> Array:
    """Return a copy with unit area. NaN and inf count as zero, and an empty row stays empty."""
    clean = np.array(pdf, dtype=np.float64)
    clean[~np.isfinite(clean)] = 0.0
    area = clean @ trapezoid_weights(points)
    clean /= np.where(area > 0, area, np.inf)[:, None]
    return clean


def cumulative(pdf: Array, points: Array) -> Array:
    """Return the CDF at each grid point, along the last axis."""
    cdf = np.zeros_like(pdf)
    cell_areas = pdf[..., 1:] + pdf[..., :-1]
    cell_areas *= np.diff(points) / 2
    np.cumsum(cell_areas, axis=-1, out=cdf[..., 1:])
    return cdf


def locate(points: Array, z: Array) -> tuple[Array, Array]:
    """Return each redshift's grid cell and how far across it lies; beyond the grid, its end."""
    cell = np.clip(np.searchsorted(points, z, side="right") - 1, 0, len(points) - 2)
    return cell, np.clip((z - points[cell]) / (points[cell + 1] - points[cell]), 0, 1)


def truth_terms(pdf: Array, cdf: Array, points: Array, z: Array) -> TruthTerms:
    """Return the density, the PIT and the CDE loss of normalised PDFs at the true redshifts."""
    rows = np.arange(len(z))
    cell, across = locate(points, z)
    left, right = pdf[rows, cell], pdf[rows, cell + 1]
    density = left + (right - left) * across
    pit = cdf[rows, cell] + (left + density) / 2 * across * np.diff(points)[cell]
    return TruthTerms(density, pit, np.square(pdf) @ trapezoid_weights(points) - 2 * density)


def bin_probabilities(cdf: Array, points: Array, edges: Array) -> Array:
    """Return the probability between each pair of edges, along the last axis."""
    cell, across = locate(points, edges)
    at_edges: Array = cdf[..., cell] * (1 - across) + cdf[..., cell + 1] * across
    return np.asarray(np.diff(at_edges, axis=-1))


def quantile(values: Array, levels: ArrayLike, weights: Array | None = None) -> Array:
    """Return quantiles. Each value stands at the middle of its weight, with lines between them."""
    if weights is None or weights.min() == weights.max():
        return np.asarray(np.quantile(values, np.asarray(levels)))
    ordered, places = _ranked(values, weights)
    # Stretched to run from 0 to 1, so that equal weights give numpy's quantiles.
    return np.asarray(np.interp(places[0] + np.asarray(levels) * np.ptp(places), places, ordered))


def mean(values: Array, weights: Array | None = None) -> float:
    """Return the weighted mean, or the share of the weight for which `values` is true."""
    return float(np.average(values, weights=weights))


def standard_error(values: Array, weights: Array) -> float:
    """Return the standard error of the weighted mean."""
    return float(np.linalg.norm(weights * (values - mean(values, weights))) / weights.sum())


def _ranked(values: Array, weights: Array) -> tuple[Array, Array]:
    order = np.argsort(values)
    weights = weights[order]
    return values[order], (weights.cumsum() - weights / 2) / weights.sum()


def pit_ks(pit: Array, weights: Array | None = None) -> float:
    """Return the largest distance of the sorted PIT values from a uniform sample's."""
    ordered, places = _ranked(pit, np.ones(len(pit)) if weights is None else weights)
    return float(np.abs(ordered - places).max())


def pdf_scores(terms: TruthTerms, weights: Array | None = None) -> dict[str, float]:
    """Return the CDE loss, the mean negative log density and two measures of calibration."""
    return {
        "cde": mean(terms.cde, weights),
        "nll": -mean(np.log(np.maximum(terms.density, DENSITY_FLOOR)), weights),
        "pit_ks": pit_ks(terms.pit, weights),
        "pit_out": mean((terms.pit < PIT_TAIL) | (terms.pit > 1 - PIT_TAIL), weights),
    }


def scaled_residual(z_phot: Array, z: Array) -> Array:
    """Return (z_phot - z) / (1 + z)."""
    return np.asarray((z_phot - z) / (1 + z))


def is_outlier(residual: Array) -> Array:
    """Return which scaled residuals are those of outliers."""
    return np.asarray(np.abs(residual) > OUTLIER_RESIDUAL)


def point_scores(z_phot: Array, z: Array, weights: Array | None = None) -> dict[str, float]:
    """Return figures of (z_phot - z) / (1 + z); all but `out15` as RAIL defines them."""
    residual = scaled_residual(z_phot, z)
    lower, bias, upper = quantile(residual, [0.25, 0.5, 0.75], weights)
    sigma_iqr = (upper - lower) / 1.349
    return {
        "bias": float(bias),
        "nmad": float(1.4826 * quantile(np.abs(residual - bias), 0.5, weights)),
        "sigma_iqr": float(sigma_iqr),
        "out15": mean(is_outlier(residual), weights),
        "outlier_rate": mean(np.abs(residual) > max(0.06, 3 * sigma_iqr), weights),
    }


def half_width_68(values: Array, weights: Array | None = None) -> float:
    """Return half the range of the middle 68%, which is a Gaussian's sigma; NaN for no values."""
    if len(values) == 0:
        return np.nan
    lower, upper = quantile(values, MIDDLE_68, weights)
    return float(upper - lower) / 2


def default_edges(z: Array, n_bins: int = 30, weights: Array | None = None) -> Array:
    """Return equal bins over the middle 99% of `z`: emptier bins would swamp chi-squared."""
    lowest, highest = quantile(z, [0.005, 0.995], weights)
    return np.linspace(lowest, highest, n_bins + 1)


def chi2(true_counts: ArrayLike, estimated_counts: ArrayLike) -> Array:
    """Return the paper's sum of squared fractional errors of N(z), along the last axis."""
    fractional = np.subtract(true_counts, estimated_counts) / np.maximum(true_counts, 1)
    return np.asarray(np.square(fractional).sum(axis=-1))


def score_pdfs(pdf: ArrayLike, grid_points: ArrayLike, z: ArrayLike) -> dict[str, float]:
    """Score PDFs against the true redshifts.

    Parameters
    ----------
    pdf : array_like, shape (galaxies, grid points)
        The densities. Each is normalised on the grid.
    grid_points : array_like, shape (grid points,)
        Their redshifts, in ascending order.
    z : array_like, shape (galaxies,)
        The true redshifts.

    Returns
    -------
    dict of str to float
        `cde`, `nll`, `pit_ks` and `pit_out` of the PDFs; `bias`, `nmad`, `sigma_iqr`, `out15` and
        `outlier_rate` of their modes; and `chi2` of their stack.
    """
    pdf, points, z = np.asarray(pdf), np.asarray(grid_points, float), np.asarray(z, float)
    if len(z) == 0 or pdf.shape != (len(z), len(points)):
        raise ArborZError(
            f"cannot score PDFs of shape {pdf.shape} on {len(points)} grid points "
            f"against {len(z)} redshifts"
        )
    terms, modes, stacked_cdf = [], [], np.zeros(len(points))
    for rows in pdf_blocks(len(z), len(points)):
        block = normalise(pdf[rows], points)
        cdf = cumulative(block, points)
        terms.append(truth_terms(block, cdf, points, z[rows]))
        modes.append(points[block.argmax(axis=1)])
        stacked_cdf += cdf.sum(axis=0)
    edges = default_edges(z)
    stacked = bin_probabilities(stacked_cdf, points, edges)
    return {
        **pdf_scores(TruthTerms(*np.hstack(terms))),
        **point_scores(np.concatenate(modes), z),
        "chi2": float(chi2(np.histogram(z, edges)[0], stacked)),
    }
