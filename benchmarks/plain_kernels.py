"""A twin in plain numba of each main kernel that uses `lanes`, for `lanes.py` to time.

The twins are meant to be fast. They have the kernels' algorithms and approximations, arrays laid
out for long inner loops, and `fastmath`, without which LLVM vectorises no sum.
"""

from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import NamedTuple

import numpy as np
from numba import njit

from arborz.engine.lanes import LANES, aligned
from arborz.engine.mixture import conditional, fitting
from arborz.engine.mixture.gaussians import Packed
from arborz.engine.network import layers
from arborz.engine.trees import bit_routing, leaf_table
from arborz.engine.trees.binning import GROUP, _digitise
from arborz.engine.trees.bit_routing import TILE
from arborz.engine.trees.grower import divide, grow
from arborz.engine.trees.predictor import route
from arborz.engine.trees.splitting import HESSIANS, OUTPUTS, WEIGHT
from arborz.methods.joint import boosting, network_guess, rounds, softmax
from arborz.pdfs import bins, summaries

plain = njit(fastmath=True, error_model="numpy")
helper = njit(fastmath=True, error_model="numpy", forceinline=True)
F = np.float32


def unchanged(*arguments):
    return arguments


class Twin(NamedTuple):
    caller: ModuleType  # where the kernel is called from
    kernel: Callable
    plain: Callable
    output: str  # the argument that receives the result, or "return"
    layout: Callable = unchanged  # the kernel's arguments as the twin takes them; not timed
    workload: Callable = unchanged  # a change to the recorded arguments, for both


def with_helpers(kernel, **helpers):
    """The kernel's own code, calling other helpers."""
    function = kernel.py_func
    return plain(FunctionType(function.__code__, function.__globals__ | helpers))


@helper
def exp(x):
    x = (x if x > F(-40) else F(-40)) * F(1 / 256)
    y = ((((F(1 / 120) * x + F(1 / 24)) * x + F(1 / 6)) * x + F(1 / 2)) * x + F(1)) * x + F(1)
    for _ in range(8):
        y *= y
    return y


@helper
def greatest(values):
    top = F(-1e30)
    for k in range(len(values)):
        top = values[k] if values[k] > top else top
    return top


@helper
def dot(a, b):
    total = F(0)
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@helper
def normalised_exp(row):
    top, total = greatest(row), F(0)
    for k in range(len(row)):
        row[k] = exp(row[k] - top)
        total += row[k]
    for k in range(len(row)):
        row[k] *= F(1) / total


# Growing a tree


@helper
def fill(levels, statistics, rows, histogram):
    width = statistics.shape[1]  # not a constant: numba would unroll the loop, and leave it scalar
    for row in rows:
        for member in range(GROUP):
            level = levels[row, member]
            for m in range(width):
                histogram[member, level, m] += statistics[row, m]


@plain
def fill_histograms(levels, statistics, rows, groups, histograms):
    histograms[:] = 0
    for k, group in enumerate(groups):
        fill(levels[group], statistics, rows, histograms[k])


@helper
def subtract_histograms(whole, part):
    whole, part = whole.reshape(-1), part.reshape(-1)
    for k in range(len(whole)):
        whole[k] -= part[k]


@helper
def score(left, whole, damping):
    total = F(0)
    for m in range(OUTPUTS):
        right, hessian = whole[m] - left[m], left[HESSIANS + m]
        total += left[m] ** 2 / (hessian + damping)
        total += right**2 / (whole[HESSIANS + m] - hessian + damping)
    return total


@plain
def best_cut(levels, statistics, rows, groups, min_weight, penalty, histograms, are_filled):
    whole, left, damping = np.zeros(LANES, F), np.zeros(LANES, F), F(max(penalty, 1e-12))
    for row in rows:
        for m in range(LANES):
            whole[m] += statistics[row, m]
    unsplit = score(whole, whole, damping)
    best, best_feature, best_level = unsplit * F(1.00001), -1, 0
    most = whole[WEIGHT] * F(1.000001) - F(min_weight)
    if most < min_weight:
        return 0.0, -1, 0
    for k, group in enumerate(groups):
        histogram = histograms[k if are_filled else 0]
        if not are_filled:
            fill(levels[group], statistics, rows, histogram)
        for member in range(GROUP):
            left[:] = 0
            for level in range(histogram.shape[1]):
                for m in range(LANES):
                    left[m] += histogram[member, level, m]
                if min_weight <= left[WEIGHT] <= most:
                    found = score(left, whole, damping)
                    if found > best:
                        best, best_feature, best_level = found, group * GROUP + member, level
        if not are_filled:
            histogram.reshape(-1)[:] = 0
    return (float(best - unsplit) if best_feature >= 0 else 0.0), best_feature, best_level


plain_divide = with_helpers(
    divide,
    best_cut=best_cut,
    fill_histograms=fill_histograms,
    subtract_histograms=subtract_histograms,
)
plain_grow = with_helpers(grow, divide=plain_divide)


def by_subtraction(levels, statistics, rows, candidates, growth, histograms, leaf_of_row):
    """Grow as the classic method does: a small tree, with a set of histograms for each leaf."""
    growth = growth._replace(max_leaves=32, search_rows=len(rows))
    histograms = np.zeros((growth.max_leaves, candidates.shape[1], *histograms.shape[2:]), F)
    return levels, statistics, rows, candidates[:1], growth, histograms, leaf_of_row


# A round of boosting


@plain
def advance(P, leaf_of_row, factors, y, weights, basis, statistics):
    """P is float32. basis: (16, coarse bins)."""
    coarse = np.empty(basis.shape[1], F)
    for i in range(len(P)):
        row, factor = P[i], factors[leaf_of_row[i]]
        scale = F(1) / dot(row, factor)
        for k in range(len(row)):
            updated = row[k] * factor[k] * scale
            row[k] = updated if updated > F(1e-20) else F(1e-20)
        for k in range(len(coarse)):
            coarse[k] = row[4 * k] + row[4 * k + 1] + row[4 * k + 2] + row[4 * k + 3]
        for m in range(OUTPUTS):
            mean = square = F(0)
            for k in range(len(coarse)):
                term = coarse[k] * basis[m, k]
                mean, square = mean + term, square + term * basis[m, k]
            statistics[i, m] = (basis[m, y[i] // rounds.COARSE] - mean) * weights[i]
            statistics[i, HESSIANS + m] = max(square - mean * mean, F(0)) * weights[i]
        statistics[i, WEIGHT] = weights[i]


def basis_by_row(P, *arguments):
    return aligned(rounds.expanded(P)), *arguments[:-2], aligned(arguments[-2].T), arguments[-1]


# The networks


@plain
def apply_layer(inputs, layer, outputs):
    """Two rows and four inputs at a time, so that a weight and a sum are loaded less often."""
    (n_rows, n_inputs), width = inputs.shape, layer.shape[1]
    a, b = np.empty(width, F), np.empty(width, F)
    for i in range(0, n_rows, 2):
        x, y = inputs[i], inputs[min(i + 1, n_rows - 1)]
        for j in range(width):
            a[j] = b[j] = layer[n_inputs, j]
        for k in range(0, n_inputs - 3, 4):
            p, q, r, s = layer[k], layer[k + 1], layer[k + 2], layer[k + 3]
            x0, x1, x2, x3 = x[k], x[k + 1], x[k + 2], x[k + 3]
            y0, y1, y2, y3 = y[k], y[k + 1], y[k + 2], y[k + 3]
            for j in range(width):
                w0, w1, w2, w3 = p[j], q[j], r[j], s[j]
                a[j] += x0 * w0 + x1 * w1 + x2 * w2 + x3 * w3
                b[j] += y0 * w0 + y1 * w1 + y2 * w2 + y3 * w3
        for k in range(n_inputs - n_inputs % 4, n_inputs):
            for j in range(width):
                a[j] += x[k] * layer[k, j]
                b[j] += y[k] * layer[k, j]
        for row, sums in (min(i + 1, n_rows - 1), b), (i, a):
            for j in range(width):
                outputs[row, j] = sums[j]


@plain
def activate(values, ramp, slopes):
    values, slopes, scale = values.reshape(-1), slopes.reshape(-1), F(1 / ramp)
    for k in range(len(values)):
        x = values[k]
        t = x * scale + F(0.5)
        t = t if t > F(0) else F(0)
        t = t if t < F(1) else F(1)
        step = t * t * (F(3) - F(2) * t)
        values[k] = x * step
        if len(slopes):
            slopes[k] = step + F(6) * scale * x * t * (F(1) - t)


evaluate = with_helpers(layers._evaluate, apply_layer=apply_layer, activate=activate)


@helper
def log(x):
    bits = F(x).view(np.int32)
    t = np.int32(bits & 0x7FFFFF | 0x3F800000).view(F) - F(1)
    series = ((F(-0.0556648) * t + F(0.2197282)) * t + F(-0.4677126)) * t + F(0.9967964)
    return series * t + F(np.int32((bits >> 23) - 127)) * F(0.6931472)


@plain
def add_log_ratios(means, slopes, roots, centres, scales, floor, factors, adds, scores):
    density = np.empty(len(centres), F)
    for i in range(len(scores)):
        for k in range(len(density)):
            density[k] = 0
        for c in range(len(means)):
            slope, intercept, root = slopes[c, i], -slopes[c, i] * means[c, i], roots[c, i]
            for k in range(len(density)):
                standard = centres[k] * slope + intercept
                curve = root - standard * standard
                curve = curve if curve > F(0.2) else F(0.2)
                for _ in range(5):
                    curve *= curve
                density[k] += curve
        row, factor = scores[i], factors[i]
        for k in range(len(density)):
            term = factor * log(density[k] * scales[k] + F(floor))
            row[k] = row[k] + term if adds else term


# The forest


@plain
def find_leaves(inputs, directions, cuts, splits, starts, tile, above, members, leaves):
    """A byte for each galaxy, as in training. `inputs` has a column for each galaxy."""
    levels = np.zeros((len(directions), len(leaves) * TILE), np.uint8)
    _digitise(inputs, directions, cuts, levels)
    found, in_bytes = np.empty(levels.shape[1], np.uint8), leaves.view(np.uint8)
    for t in range(len(starts) - 1):
        route(levels, splits[starts[t] : starts[t + 1]], found)
        for number in range(len(leaves)):
            source, target = found[number * TILE :], in_bytes[number, t]
            for i in range(TILE):
                target[i] = source[i]


def whole_tiles(inputs, *arguments):
    return (
        inputs[: len(inputs) // TILE * TILE],
        *arguments[:-1],
        arguments[-1][: len(inputs) // TILE],
    )


def by_input(inputs, *arguments):
    return aligned(inputs.T), *arguments


@plain
def add_leaves(excesses, floors, first_leaves, groups, leaf_of_row, tally, sums):
    short = np.empty(sums.shape[1], np.uint8)
    for g in range(len(groups) - 1):
        for i in range(len(sums)):
            for k in range(len(short)):
                short[k] = 0
            for t in range(groups[g], groups[g + 1]):
                leaf = np.uintp(first_leaves[t] + leaf_of_row[i // TILE, t, i % TILE])
                for k in range(len(short)):
                    short[k] += excesses[leaf, k]
            for k in range(len(short)):
                tally[i, k] += short[k]
    for i in range(len(sums)):
        for k in range(len(short)):
            sums[i, k] += F(tally[i, k]) + floors[k]


@plain
def plain_softmax(P, baseline, scales, shift, amounts):
    for i in range(len(P)):
        row, scale, amount = P[i], scales[i], amounts[i]
        for k in range(len(row)):
            row[k] = row[k] * scale + baseline[k] + amount * shift[k]
        normalised_exp(row)


# Mixtures


def by_component(*arguments):
    """Give the mixture's whitening all of the components on its last axis."""

    def unpacked(mixture):
        whitening = mixture.whitening.swapaxes(0, 1).reshape(mixture.whitening.shape[1], -1)
        return mixture._replace(whitening=aligned(whitening))

    return [unpacked(a) if isinstance(a, Packed) else a for a in arguments]


@helper
def standard_scores(point, whitening, d, n_terms, scores):
    at = np.uintp(d * (d + 3) // 2)
    for c in range(len(scores)):
        scores[c] = whitening[at, c]
    for e in range(n_terms):
        value, at = point[e], at + np.uintp(1)
        for c in range(len(scores)):
            scores[c] += value * whitening[at, c]


@helper
def memberships(point, mixture, n_seen, shares, scores):
    log_shares = mixture.log_shares[n_seen - 1]
    for c in range(len(shares)):
        shares[c] = log_shares[c]
    for d in range(n_seen):
        standard_scores(point, mixture.whitening, d, d + 1, scores)
        for c in range(len(shares)):
            shares[c] -= F(0.5) * scores[c] * scores[c]
    normalised_exp(shares)


@plain
def accumulate(points, weights, mixture, sums):
    means = mixture.means
    n_dims, n_components = means.shape
    shares, scratch = np.empty(n_components, F), np.empty(n_components, F)
    offsets = np.ones((n_dims + 1, n_components), F)
    for i in range(len(points)):
        memberships(points[i], mixture, n_dims, shares, scratch)
        for d in range(n_dims):
            value = points[i, d]
            for c in range(n_components):
                offsets[d + 1, c] = value - means[d, c]
        weight = weights[i]
        for d in range(n_dims + 1):
            for c in range(n_components):
                scratch[c] = weight * shares[c] * offsets[d, c]
            for e in range(d + 1):
                for c in range(n_components):
                    sums[d, e, c] += scratch[c] * offsets[e, c]


@plain
def redshift_density(inputs, mixture, centres, scales, floor, least_membership, reach, result):
    n_inputs, n_components, run = inputs.shape[1], mixture.means.shape[1], 4 * LANES
    shares, intercepts = np.empty(n_components, F), np.empty(n_components, F)
    slopes, likely = mixture.whitening[-1], np.empty(n_components + 1, np.uintp)
    for i in range(len(inputs)):
        memberships(inputs[i], mixture, n_inputs, shares, intercepts)
        standard_scores(inputs[i], mixture.whitening, n_inputs, n_inputs, intercepts)
        count = 0
        for c in range(n_components):
            likely[count] = c
            count += shares[c] >= F(least_membership)
        for start in range(0, len(centres), run):
            z, density = centres[start : start + run], result[i, start : start + run]
            for k in range(len(z)):
                density[k] = 0
            for c in likely[:count]:
                slope, intercept, height = slopes[c], intercepts[c], shares[c] * slopes[c]
                if z[0] * slope + intercept <= reach and z[-1] * slope + intercept >= -reach:
                    for k in range(len(z)):
                        value = F(33) - (z[k] * slope + intercept) ** 2
                        value = value if value > F(1) else F(1)
                        for _ in range(4):
                            value *= value
                        density[k] += height * value
        for k in range(len(centres)):
            result[i, k] = result[i, k] * F(0.4 / 33.0**16) * scales[k] + F(floor)


# From bins to PDFs and their summaries


@plain
def fill_grid(P, by_bin, starts, first_bin, weights, width, floor_share, pdf):
    """Cell j sums `weights[starts[j] : starts[j + 1]]` times the bins from `first_bin[j]` on."""
    ratio, tails, inside = by_bin[0], by_bin[1], by_bin[2]
    shares, notes = np.empty(P.shape[1], F), np.empty((2, len(P)), F)
    for i in range(len(P)):
        row, whole, kept = P[i], F(0), F(0)
        scale = F(1) / dot(row, ratio)
        for k in range(len(row)):
            shares[k] = row[k] * ratio[k] * scale + tails[k]
            whole, kept = whole + shares[k], kept + shares[k] * inside[k]
        notes[0, i], notes[1, i] = greatest(row), 1 - kept / whole
        scale, flat = F((1 - floor_share) / kept), F(floor_share / width)
        for j in range(pdf.shape[1]):
            total, k = F(0), first_bin[j]
            for entry in range(starts[j], starts[j + 1]):
                total, k = total + weights[entry] * shares[k], k + np.uintp(1)
            pdf[i, j] = total * scale + flat
    return notes


def by_cell(P, by_bin, starts, bin_of, weights, width, floor_share, has_prior, pdf):
    assert not has_prior
    dense = np.zeros((len(starts) - 1, P.shape[1], LANES), F)
    dense[np.repeat(np.arange(len(dense)), np.diff(starts).astype(int)), bin_of] = weights
    cells = dense.transpose(0, 2, 1).reshape(-1, P.shape[1])
    runs = [np.trim_zeros(cell) for cell in cells]
    starts = np.cumsum([0, *map(len, runs)]).astype(np.uintp)
    first_bin = (cells != 0).argmax(axis=1).astype(np.uintp)
    return P, by_bin, starts, first_bin, np.concatenate(runs), width, floor_share, pdf


@helper
def cumulate(pdf, row, density, cdf):
    area, moment, top, mode = F(0), F(0), F(-1), 0
    for j in range(len(density)):
        value = density[j] = pdf[np.uintp(row), j]
        area, moment = area + value, moment + F(j) * value
        cdf[j] = F(2) * area - value - pdf[np.uintp(row), 0]
        if value > top:
            top, mode = value, j
    last = len(density) - 1
    return mode, (2 * moment - last * density[last]) / cdf[last]


@helper
def cell_of(cdf, level):
    target, below = F(level * cdf[-1]), np.int32(0)
    for j in range(len(cdf)):
        below = np.int32(below + (cdf[j] < target))
    low = min(max(below - 1, 0), len(cdf) - 2)
    return low + min(max((target - cdf[low]) / max(cdf[low + 1] - cdf[low], 1e-30), 0), 1)


summarise, quantile_cells = (
    with_helpers(kernel, _accumulate=cumulate, _cell_of=cell_of)
    for kernel in (summaries._summarise, summaries._quantile_cells)
)

TWINS = {
    "grow a tree": Twin(boosting, grow, plain_grow, "leaf_of_row"),
    "the same, by subtraction": Twin(
        boosting, grow, plain_grow, "leaf_of_row", workload=by_subtraction
    ),
    "apply a tree, take gradients": Twin(
        boosting, rounds.advance, advance, "statistics", basis_by_row
    ),
    "a network": Twin(layers, layers._evaluate, evaluate, "outputs"),
    "its Gaussians to bins": Twin(
        network_guess, network_guess._add_log_ratios, add_log_ratios, "scores"
    ),
    "fit a mixture, one step": Twin(fitting, fitting._accumulate, accumulate, "sums", by_component),
    "a mixture's density in z": Twin(
        conditional, conditional._conditional, redshift_density, "result", by_component
    ),
    "find the forest's leaves": Twin(
        bit_routing, bit_routing._find_leaves, find_leaves, "leaves", by_input, whole_tiles
    ),
    "sum them": Twin(leaf_table, leaf_table._add_leaves, add_leaves, "sums"),
    "softmax": Twin(softmax, softmax._softmax, plain_softmax, "P"),
    "bins to the grid": Twin(bins, bins._fill, fill_grid, "pdf", by_cell),
    "summaries": Twin(summaries, summaries._summarise, summarise, "table"),
    "quantiles": Twin(summaries, summaries._quantile_cells, quantile_cells, "return"),
}
